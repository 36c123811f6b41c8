"""A person's episodes on a device, as rows. Nothing is touched for them."""

import contextlib
import sys
import time
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from rollcast.emulators.android.device import system
from rollcast.emulators.android.device.device import Device
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.episode import CutShort, Episode, Step
from rollcast.emulators.android.fleet import ListedFleet
from rollcast.emulators.android.game import Game
from rollcast.emulators.android.navigator import NeedsPerson
from rollcast.emulators.android.person import Hands, action_of
from rollcast.emulators.android.seat import Patience, Seat
from rollcast.emulators.android.vision.sight import View
from rollcast.emulators.pool import Kind
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.records import Array
from rollcast.shared.rows import End, row_dtype
from rollcast.shared.spaces import ObservationCodec
from rollcast.shared.spec import DEFAULT_POLICY
from rollcast.shared.status import DeviceStatus

_NO_IMAGE = np.zeros(0)  # a whole episode's frames would take gigabytes


def episodes_of_a_person(game: Game, settings: AndroidSettings) -> Generator[Array, None, None]:
    """One that is cut short, even by Ctrl-C or a lost device, is given as far as it went."""
    if not settings.devices:
        raise UserError("--human needs a device that a person can reach. Set android.devices.")
    name = settings.devices[0]
    adb = ListedFleet(settings).reach(name)
    try:
        with (
            contextlib.closing(Device(adb, settings, game.profile.play.period)) as device,
            contextlib.closing(Hands(adb)) as hands,
        ):
            seat = Seat(device, game.sight, Patience())
            print(f"Play on {name}. Ctrl-C ends the recording.", file=sys.stderr, flush=True)
            while True:
                episode = Episode(game, seat, _next_start(seat), DeviceStatus(name=name), _ignore)
                episode.frozen_after = 0  # a person may sit still
                steps, interruption = _watch(episode, seat, hands)
                if len(steps) > 1:
                    yield _rows(game, steps)
                if interruption:
                    raise interruption
    except KeyboardInterrupt:
        return
    except DeviceError as error:
        raise RunFailed(f"{name}: {error}.") from None


def _next_start(seat: Seat) -> View:
    """An episode begins when the play screen follows another."""
    while seat.look().screen == seat.profile.play.screen:
        pass
    while (view := seat.look()).screen != seat.profile.play.screen:
        pass
    return view


def _watch(
    episode: Episode, seat: Seat, hands: Hands
) -> tuple[list[tuple[int, Step]], BaseException | None]:
    """Each step with the action that led to it, and whatever must end the recording."""
    steps = [(0, episode.first)]
    try:
        rotation = system.rotation(seat.device.adb)
        with contextlib.suppress(CutShort, NeedsPerson):
            while steps[-1][1].kind < Kind.TERMINATED:
                time.sleep(seat.profile.play.period / 2)  # the middle stands for the whole step
                action = action_of(seat.profile, hands.spots(rotation))
                steps.append((action, replace(episode.next(), image=_NO_IMAGE)))
    except (KeyboardInterrupt, DeviceError) as interruption:
        return steps, interruption
    return steps, None


def _rows(game: Game, steps: list[tuple[int, Step]]) -> Array:
    spec = game.spec.policies[DEFAULT_POLICY]
    codec, rows = ObservationCodec(spec.observation), np.zeros(len(steps), row_dtype(spec))
    rows["action"] = [action for action, _ in steps]
    rows["reward"] = [step.reward for _, step in steps]
    rows["observation"] = np.concatenate([codec.flatten(step.observation) for _, step in steps])
    rows["end"][-1] = End.TERMINATED if steps[-1][1].kind == Kind.TERMINATED else End.TRUNCATED
    return rows


def _ignore(why: str, image: Array) -> None:
    pass
