"""Whether a proposed action is taken, for many episodes at once."""

from enum import IntEnum

import numpy as np

from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.records import Array


class ShieldMode(IntEnum):
    CERTIFIED = 0  # the proposal is taken, and its Q becomes the certificate
    RELAXED = 1  # it is taken by chance
    FALLBACK = 2  # the nominal action is taken


def is_certified(
    settings: CalfSettings, *, q: Array, certificate: Array, distance: Array | None
) -> Array:
    """A certificate rises by a fixed amount under a ceiling, so this holds only so many times.

    It never holds where a number is NaN.
    """
    headroom = settings.q_max - q
    holds: Array = (q - certificate >= settings.min_improvement) & (headroom >= 0)
    if distance is not None:
        holds &= settings.kappa_low * distance**2 <= headroom
        holds &= headroom <= settings.kappa_up * distance**2
    return holds


def is_relaxed(settings: CalfSettings, *, t: Array, draw: Array) -> Array:
    """The chances have a finite sum over t, so almost surely this too holds only so many times."""
    holds: Array = draw < settings.relax_probability * settings.relax_decay**t
    return holds


def modes_of(certified: Array, relaxed: Array) -> Array:
    otherwise = np.where(relaxed, ShieldMode.RELAXED.value, ShieldMode.FALLBACK.value)
    return np.where(certified, ShieldMode.CERTIFIED.value, otherwise)
