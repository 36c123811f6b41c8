"""A pool whose slots are Android devices, which come and go."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from rollcast.emulators.android.fleet import fleet_for
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.driver import DeviceTurn, Driver
from rollcast.emulators.android.teleop.takeover import Takeover
from rollcast.emulators.android.vision.pictures import as_png
from rollcast.emulators.pool import Event, Over, Picture, StepType, Timesteps, as_games
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.protocol.status import DeviceStatus
from rollcast.shared.records import Array

_POLL_SECONDS = 0.2
_CLOSING_SECONDS = 1.5
_KEEPING_SECONDS = 30.0  # between saved frames, for each device and reason

SaveFrame = Callable[[str, str, bytes], None]  # the device, why, and a PNG
SaveEpisode = Callable[[str, bytes], None]  # the device, and a demonstration


class DevicePool:
    """Devices play from the first `poll` until `pause`."""

    agents_per_env = 1

    def __init__(
        self,
        game: Game,
        settings: AndroidSettings,
        size: int,
        seed: int,
        save_frame: SaveFrame,
        save_episode: SaveEpisode = lambda device, npz: None,
    ) -> None:
        self.spec, self.size = game.spec, size
        self._game, self._settings, self._save_frame = game, settings, save_frame
        self._save_episode = save_episode
        self._codec = ObservationCodec(game.spec.policies[DEFAULT_POLICY].observation)
        self._fleet = fleet_for(settings, seed)
        self._loop = asyncio.get_running_loop()
        self._drivers: dict[str, tuple[int, Driver]] = {}  # with their slots
        self._arrived: list[deque[DeviceTurn | None]] = [deque() for _ in range(size)]
        self._asking: dict[int, DeviceTurn] = {}
        self._unfilmed: DeviceTurn | None = None
        self._news = asyncio.Event()
        self._failure: BaseException | None = None
        self._kept_at: dict[tuple[str, str], float] = {}

    def hold(self, names: Collection[str], parked: Mapping[str, str] | None = None) -> None:
        """Take up these devices as far as there are free slots, and let go of the others.

        `parked` has the reason for each that an earlier holder left waiting for a person.
        """
        for name, (_, driver) in self._drivers.items():
            if name not in names:
                driver.stop()
        taken = {slot for slot, _ in self._drivers.values()}
        free = (slot for slot in range(self.size) if slot not in taken)
        for name, slot in zip([n for n in names if n not in self._drivers], free, strict=False):
            deliver, keep = partial(self._from_thread, self._take, slot), partial(self._keep, name)
            why = (parked or {}).get(name)
            takeover = Takeover(partial(self._from_thread, self._save_episode, name))
            driver = Driver(
                name, why, self._game, self._settings, self._fleet, takeover, deliver, keep
            )
            self._drivers[name] = slot, driver

    def held(self) -> list[DeviceStatus]:
        """A device is held until its last finger has been lifted."""
        self._drivers = {n: own for n, own in self._drivers.items() if own[1].thread.is_alive()}
        return [driver.status() for _, driver in self._drivers.values()]

    def drivers(self) -> dict[str, Driver]:
        return {name: driver for name, (_, driver) in self._drivers.items()}

    def fail(self, error: BaseException) -> None:
        self._failure = error
        self._news.set()

    def send(self, slots: Array, actions: Array) -> None:
        for slot, action in zip(slots.tolist(), actions.tolist(), strict=True):
            self._asking.pop(slot).answer.put(action)

    def set_stage_weights(self, stage_weights: StageWeights) -> None:
        """A device has no stages."""

    async def poll(self) -> list[Event]:
        for _, driver in self._drivers.values():
            driver.resume()
        self._news.clear()
        if not (self._failure or any(self._arrived)):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._news.wait()
        if self._failure:
            raise self._failure
        news = {slot: queue.popleft() for slot, queue in enumerate(self._arrived) if queue}
        turns = {slot: turn for slot, turn in news.items() if turn}
        self._asking |= turns
        self._unfilmed = turns.get(0)
        lost = [Over(env_index=slot, is_whole=False) for slot in news.keys() - turns.keys()]
        return [*lost, *(as_games(self._timesteps(turns)) if turns else [])]

    async def render(self) -> Picture | None:
        turn, self._unfilmed = self._unfilmed, None
        per_second = 1 / self._game.profile.play.period
        return Picture(pixels=turn.step.image, per_second=per_second) if turn else None

    def pause(self) -> None:
        for _, driver in self._drivers.values():
            driver.pause()

    def reset(self, seed: int | None = None) -> None:
        """The seed is ignored, since a device cannot be seeded."""
        self.pause()
        for queue in self._arrived:
            queue.clear()

    async def close(self) -> None:
        self.hold(())
        give_up = time.monotonic() + _CLOSING_SECONDS
        try:
            while self.held() and time.monotonic() < give_up:
                await asyncio.sleep(0.02)
        finally:
            self._fleet.close()

    def _timesteps(self, turns: dict[int, DeviceTurn]) -> Timesteps:
        steps = {slot: turn.step for slot, turn in turns.items()}
        return Timesteps(
            DEFAULT_POLICY,
            slots=np.array(list(steps)),
            step_types=np.array([step.step_type for step in steps.values()], np.uint8),
            rewards=np.array([step.reward for step in steps.values()], np.float64),
            observations=np.concatenate(
                [self._codec.flatten(s.observation) for s in steps.values()]
            ),
            infos={slot: s.info for slot, s in steps.items() if s.step_type >= StepType.TERMINATED},
            corrections={
                slot: np.array(s.correction)
                for slot, s in steps.items()
                if s.correction is not None
            },
        )

    def _take(self, slot: int, news: DeviceTurn | Exception | None) -> None:
        if isinstance(news, Exception):
            self.fail(news)
            return
        if (
            news and news.step.step_type == StepType.FIRST
        ):  # so that nothing piles up while nobody polls
            steps = (t for t in self._arrived[slot] if t and t.step.step_type != StepType.FIRST)
            self._arrived[slot] = deque(steps)
        self._arrived[slot].append(news)
        self._news.set()

    def _keep(self, name: str, why: str, image: Array) -> None:
        if (now := time.monotonic()) >= self._kept_at.get((name, why), -np.inf) + _KEEPING_SECONDS:
            self._kept_at[name, why] = now
            self._from_thread(self._save_frame, name, why, as_png(image))

    def _from_thread(self, call: Callable[..., None], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(call, *arguments)
