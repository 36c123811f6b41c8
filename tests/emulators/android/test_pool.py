"""A pool of virtual devices, through real adb, as they misbehave."""

import asyncio
import contextlib
import gc
import sys
import time

import numpy as np
import pytest

from rollcast.actors.evaluation import play as score
from rollcast.actors.policies.base import Decision, Policy
from rollcast.emulators.android.device.capture import Capture
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play import supervisor
from rollcast.emulators.android.pool import DevicePool
from rollcast.emulators.pool import StepType, Timesteps
from rollcast.emulators.worlds.hillclimb.app import PACKAGE
from rollcast.shared.config import layers
from rollcast.shared.protocol.previews import EnvCommand, Subscription
from rollcast.shared.telemetry.stopwatch import Stopwatch
from tests.devices import hillclimb, tell
from tests.lab import PATIENCE, free_port

NOTHING, GAS, BRAKE = 0, 1, 2


class Play:
    def __init__(self, pool, frames):
        self.pool, self.frames = pool, frames
        self.action = NOTHING
        self.timesteps = []

    def status(self, slot=0):
        return self.pool.held()[slot]

    async def until(self, condition):
        give_up = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < give_up, self.pool.held()
            for steps in await self.pool.poll():
                if not isinstance(steps, Timesteps):
                    continue
                self.timesteps.append(steps)
                waiting = steps.slots[steps.step_types < StepType.TERMINATED]
                self.pool.send(waiting, np.full(len(waiting), self.action))

    async def steps(self, count, slot=0):
        wanted = self.status(slot).steps + count
        await self.until(lambda: self.status(slot).steps >= wanted)

    @property
    def step_types(self):
        return [step_type for steps in self.timesteps for step_type in steps.step_types]


@contextlib.asynccontextmanager
async def playing(rack, folder, serials, *edits, **settings):
    android = {"profile": str(folder), "devices": serials, "adb": rack.server.address} | settings
    config = layers.resolve(layers.flatten({"env": {"id": "android"}, "android": android}))
    game, frames = Game(hillclimb(folder, *edits), config), []
    pool = DevicePool(game, config.android, len(serials), 0, lambda *frame: frames.append(frame))
    try:
        pool.hold(serials)
        yield Play(pool, frames)
    finally:
        await pool.close()


def test_it_finds_its_way_to_play_and_a_crash_terminates_with_its_penalty(rack, tmp_path):
    short = ("max_steps = 3000", "max_steps = 200")  # a car may also land on its back, unhurt

    async def main():
        async with playing(rack, tmp_path, [rack.device().serial], short) as play:
            play.action = GAS
            await play.until(lambda: any(steps.rewards[0] == -5 for steps in play.timesteps))
            last = play.timesteps[-1]
            assert last.step_types[0] == StepType.TERMINATED
            assert last.infos[0]["distance"] > 20
            assert "end_reason.crash" in last.infos[0]
            await play.until(lambda: play.step_types[-1] == StepType.FIRST)
            assert play.timesteps[-1].observations["observation['signals']"][0, 1] < 0.005

    asyncio.run(main())


def test_a_pause_and_an_exit_release_every_touch_and_play_starts_afresh(rack, tmp_path):
    async def main():
        fingers = rack.fingers(adb := rack.device())
        async with playing(rack, tmp_path, [adb.serial]) as play:
            play.action = GAS
            await play.until(lambda: fingers() == [(750, 430)])
            play.pool.pause()
            while fingers() or play.status().activity != "paused":
                await asyncio.sleep(0.05)
            begun = play.step_types.count(StepType.FIRST)
            await play.until(lambda: play.step_types.count(StepType.FIRST) > begun)
            assert play.timesteps[-1].observations["observation['signals']"][0, 1] == 0
            await play.until(lambda: fingers() == [(750, 430)])
        while fingers():
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


@pytest.fixture
def captures():
    """Counts those made from now on that are still in memory, with the cycle collector off."""
    gc.collect()
    gc.freeze()
    gc.disable()
    yield lambda: sum(type(each) is Capture for each in gc.get_objects())
    gc.unfreeze()
    gc.enable()


def test_a_device_recovers_from_each_fault_leaks_nothing_and_holds_up_no_other(
    rack, tmp_path, captures
):
    async def main():
        faulty, healthy = rack.device(), rack.device()
        async with playing(rack, tmp_path, [faulty.serial, healthy.serial]) as play:
            await play.steps(2)
            for fault, remedy in [
                ("drop", "reconnections"),
                ("quit", "game_restarts"),
                ("freeze", "game_restarts"),
            ]:
                before = getattr(play.status(), remedy)
                tell(faulty, f"fault {fault}")
                await play.until(lambda r=remedy, b=before: getattr(play.status(), r) > b)
                await play.steps(2)
            await play.until(lambda: captures() == 2)
            tell(faulty, "fault offline 1000")
            await play.until(lambda: play.status().activity == "recovering")
            await play.steps(10, slot=1)
            assert play.status().activity != "playing"

    asyncio.run(main())


def test_a_game_that_keeps_quitting_is_not_started_for_ever(rack, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "_MAX_LAUNCHES", 1)

    async def main():
        async with playing(rack, tmp_path, [(adb := rack.device()).serial]) as play:
            await play.steps(1)
            adb.check("am force-stop " + PACKAGE)
            await play.until(lambda: "the game keeps quitting. Trying to reconnect" in caplog.text)
            await play.steps(1)

    asyncio.run(main())


def test_an_unknown_screen_is_saved_and_left_alone_until_a_person_clears_it(rack, tmp_path):
    async def main():
        fingers = rack.fingers(adb := rack.device())
        async with playing(rack, tmp_path, [adb.serial]) as play:
            play.action = GAS
            await play.until(fingers)
            tell(adb, "fault verify")
            await play.until(lambda: play.status().parked and play.frames)
            assert play.status().parked == "it shows an unknown screen"
            assert (adb.serial, "parked", b"\x89PNG") in [
                (n, w, png[:4]) for n, w, png in play.frames
            ]
            assert StepType.TERMINATED not in play.step_types

            before = play.status()
            watched_until = time.monotonic() + 3
            await play.until(lambda: fingers() or time.monotonic() > watched_until)
            assert not fingers()
            assert (play.status().steps, play.status().parked) == (before.steps, before.parked)
            assert play.status().game_restarts == before.game_restarts
            tell(adb, "input tap 400 260")
            await play.steps(2)
            assert not play.status().parked

    asyncio.run(main())


def test_scoring_goes_on_without_a_device_that_is_parked_in_mid_episode(rack, tmp_path):
    serials = [(adb := rack.device()).serial, rack.device().serial]

    class Idle(Policy):
        def reset(self, slots):
            if 0 in slots:
                tell(adb, "fault verify")

        def act(self, slots, observations):
            return Decision(np.full(len(slots), NOTHING))

    async def main():
        async with playing(rack, tmp_path, serials, ("max_steps = 3000", "max_steps = 30")) as play:
            policies = {"default": Idle()}
            return await score(play.pool, policies, Stopwatch(), games=2, seed=0, max_steps=99)

    assert [match.env_index for match in asyncio.run(asyncio.wait_for(main(), PATIENCE))] == [1, 1]


def test_a_dead_device_gets_the_users_command_once_and_is_parked_until_it_is_back(
    rack, tmp_path, monkeypatch
):
    for name in ("RECONNECT_SECONDS", "BOOT_SECONDS", "PARKED_SECONDS"):
        monkeypatch.setattr(supervisor, name, 0.1)
    port, said = free_port(), tmp_path / "said"
    program = f"import sys; print(sys.argv[1:], file=open({str(said)!r}, 'a'))"
    command = [sys.executable, "-c", program, "{serial}", "redroid-{number}; {port}"]

    async def main():
        async with playing(rack, tmp_path, [f"127.0.0.1:{port}"], restart_command=command) as play:
            await play.until(lambda: play.status().parked)
            assert "refused" in play.status().parked
            rack.device(port=port)
            await play.steps(1)
            assert not play.status().parked

    asyncio.run(main())
    assert said.read_text() == f"['127.0.0.1:{port}', 'redroid-0; {port}']\n"


def test_slow_capture_misses_deadlines_with_a_warning_and_misreadings_are_kept(
    rack, tmp_path, caplog
):
    edits = [("max_steps = 3000", "max_steps = 21"), ("[245, 425, 110, 25]", "[245, 5, 110, 25]")]

    async def main():
        serial = rack.device(screencap_seconds=0.15).serial
        async with playing(rack, tmp_path, [serial], *edits, capture="raw") as play:
            await play.until(lambda: StepType.TRUNCATED in play.step_types)
            assert play.step_types[-22:] == [
                StepType.FIRST,
                *[StepType.MIDDLE] * 20,
                StepType.TRUNCATED,
            ]
            assert play.status().missed_deadlines >= 5
            assert play.status().unreliable_readings >= 21
            assert play.frames[0][:2] == (serial, "unreadable-distance")

    asyncio.run(main())
    assert "raw capture cannot keep the period" in caplog.text


def test_a_dialog_over_play_is_not_learnt_from_and_parks_the_device_while_it_stays(rack, tmp_path):
    async def main():
        async with playing(rack, tmp_path, [(adb := rack.device()).serial]) as play:
            await play.steps(5)
            tell(adb, "fault dialog 1000")
            await play.until(lambda: play.status().parked)
            assert play.status().parked == "it shows something unknown over the game"
            tell(adb, "fault dialog 0")
            await play.steps(2)
            assert not play.status().parked
            screens = [steps.observations["observation['screen']"][0] for steps in play.timesteps]
            assert max(screen[60:75, 30:55].mean() for screen in screens) < 200  # the panel is 227

    asyncio.run(main())


def test_a_person_takes_over_and_hands_back_within_one_episode(rack, tmp_path):
    def corrections():
        return [each.corrections.get(0) for each in play.timesteps]

    async def main():
        nonlocal play
        fingers = rack.fingers(adb := rack.device())
        async with playing(rack, tmp_path, [adb.serial]) as play:
            await play.steps(3)
            [takeover] = [driver.takeover for driver in play.pool.drivers().values()]
            begun = play.step_types.count(StepType.FIRST)
            takeover.set_subscription(Subscription(id=adb.serial, is_taken=True))
            brake = {"mouse": (55 / 800, 420 / 480)}
            takeover.execute(EnvCommand(id=adb.serial, verb="touch", fingers=brake, is_wide=True))
            await play.until(lambda: corrections().count(BRAKE) >= 3)
            assert play.status().activity == "taken over"
            takeover.set_subscription(None)
            await play.until(lambda: corrections()[-3:] == [None] * 3 and not fingers())
            assert play.step_types.count(StepType.FIRST) == begun

    play = None
    asyncio.run(main())


def test_a_gesture_is_an_action_and_a_way_to_play(rack, tmp_path):
    gestures = """
        [gestures.start]
        start = [600, 445]
        end = [730, 445]

        [gestures.gas]
        start = [750, 430]
        hold = 0.3

        [actions]"""
    edits = [("gas = [750, 430]", ""), ("start = [730, 445]", ""), ("[actions]", gestures)]

    async def main():
        async with playing(rack, tmp_path, [rack.device().serial], *edits) as play:
            play.action = GAS
            await play.until(lambda: sum(steps.rewards[0] for steps in play.timesteps) > 10)

    asyncio.run(main())
