"""Timing in real-time play: the deadline of each step, and telling a frozen screen."""

import math

import cv2
import numpy as np

from rollcast.emulators.android.device.device import Device
from rollcast.shared.records import Array

# Of a period. Frames that come a hair slower than the period then pace the steps themselves.
_MAX_SLIP = 0.02
_CHANGE, _CHANGED_NUMBERS = 24, 6  # less than this is the video's own flicker
_JUMP_SHARE, _JUMP_FACTOR, _SETTLING_SECONDS = 0.12, 2.5, 1.0
_TOO_SLOW = 1.3  # periods to a frame


def too_slow(device: Device, seconds: float, period: float) -> str | None:
    """A warning, if frames this far apart cannot keep the period."""
    if seconds <= _TOO_SLOW * period:
        return None
    advice = "Capture with scrcpy: set android.scrcpy_server."
    if device.method == "scrcpy":
        advice = "Use fewer devices, or raise their frame rate."
    elif device.why_not_scrcpy:
        advice = f"scrcpy is quicker, but {device.why_not_scrcpy}. Try another Android image."
    return (
        f"{device.method} capture cannot keep the period: a frame takes {1e3 * seconds:.0f} ms, "
        f"not {1e3 * period:.0f}. {advice}"
    )


def too_late(latency: float, period: float, action_history: int) -> str | None:
    """A warning, if the policy cannot see all its actions that have yet to show in the picture."""
    needed = math.ceil(latency / period) + 1  # for the age of a frame when it arrives
    if not 0 < action_history < needed:
        return None
    return (
        f"a touch comes {1e3 * latency:.0f} ms after its frame, and the policy sees too few of its "
        f"latest actions to cover that. Use fewer devices, or start a new run with "
        f"env.action_history = {needed}."
    )


class StepClock:
    """Steps fall due on a fixed grid, so that one's lateness is made up by the next."""

    def __init__(self, period: float, now: float) -> None:
        self._period = period
        self.due = now + period

    def restart(self, now: float) -> None:
        """After a wait that was meant."""
        self.due = max(self.due, now)

    def tick(self, now: float, waited: float) -> bool:
        """Take a step, whose frame was `waited` for. Returns whether it missed its deadline."""
        self.due += min(waited, _MAX_SLIP * self._period) + self._period
        if is_missed := now >= self.due:  # and there is no hurrying to catch up
            self.due = now + self._period
        return is_missed


class FreezeDetector:
    def __init__(self, small: Array, now: float) -> None:
        self._picture, self._since = small, now
        self._usual = 0.0  # the share of the picture that changes at a time
        self._jumped = -math.inf

    def seconds(self, small: Array, now: float) -> float:
        """For how long the picture has not changed."""
        changed = int(np.count_nonzero(cv2.absdiff(small, self._picture) > _CHANGE))
        if changed >= _CHANGED_NUMBERS:
            share = changed / small.size
            if share > max(_JUMP_SHARE, _JUMP_FACTOR * self._usual):
                self._jumped = now
            self._usual += (share - self._usual) / 4
            self._picture, self._since = small, now
        return now - self._since

    @property
    def came_with_a_jump(self) -> bool:
        """A game that freezes just stops. Under a dialog it changes much, and then stops."""
        return self._since - self._jumped < _SETTLING_SECONDS
