"""Environments are closed in good order, and nothing that they start outlives them."""

import asyncio
import signal
import sys

import numpy as np
import psutil
import pytest

from rollcast.emulators.simulator.pool import SimulatorPool, describe
from rollcast.shared.config.schema import Config, EnvSettings
from rollcast.shared.errors import UserError
from rollcast.shared.telemetry.meter import Meter
from tests.lab import ROOT, until
from tests.owners import diary

OWNERS = ROOT / "tests" / "owners.py"
A_LIFE = ["open", "reset", "parking", "parked"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config_of(name, settings=None, **kwargs):
    return Config(env=EnvSettings(id=f"{OWNERS}:{name}", kwargs=kwargs, **settings or {}))


def pool_of(config, count=1, seed=0):
    return SimulatorPool(config, count, seed, Meter())


async def observed(pool):
    [*_, steps] = await pool.poll()
    return steps.observations["observation"]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("fault", ["raise", "hang"])
def test_a_failed_environment_is_closed_before_its_replacement_opens(tmp_path, fault):
    async def main():
        async with pool_of(config_of("Arm", {"step_timeout": 2}, fault=fault, parking=0.2)) as pool:
            await pool.poll()
            await pool.poll()

    asyncio.run(main())
    assert diary(tmp_path) == A_LIFE * 2


def test_the_first_check_does_not_move_a_robot_and_lets_it_park_even_if_cancelled(tmp_path):
    async def main():
        check = asyncio.create_task(describe(config_of("Arm", {"realtime": True}, parking=1.5)))
        await asyncio.to_thread(until, lambda: "parking" in diary(tmp_path))
        check.cancel()
        await asyncio.wait([check])

    asyncio.run(main())
    assert diary(tmp_path) == ["open", "parking", "parked"]


def test_every_copy_is_closed_though_one_raises_and_a_stray_thread_is_not_waited_for(
    tmp_path, capfd
):
    async def main():
        async with pool_of(config_of("Untidy"), count=2):
            pass

    asyncio.run(main())
    assert diary(tmp_path).count("parked") == 2
    assert "did not close in time" not in capfd.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
@pytest.mark.parametrize("victim", ["simulator", "watchdog"])
def test_daemons_die_with_a_killed_simulator(tmp_path, victim):
    async def main():
        async with pool_of(config_of("Launching")):
            simulator = psutil.Process(int(diary(tmp_path)[0]))
            (simulator if victim == "simulator" else simulator.parent()).kill()

    asyncio.run(main())
    *pids, bare = map(int, diary(tmp_path))
    if victim == "watchdog":  # with nobody to adopt it, one with no variables cannot be told
        psutil.Process(bare).kill()
    until(lambda: all(map(is_gone, [*pids, bare])))


def endless_eval(lab, name, *flags):
    flags = f"--env={OWNERS}:{name}", f"--scripted={OWNERS}:still", "--episodes=1000000", *flags
    return lab.start("eval", *flags)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_daemons_die_with_a_killed_command(lab):
    command = endless_eval(lab, "Launching")
    pids = until(lambda: diary(lab.folder))
    command.kill()
    until(lambda: all(is_gone(int(pid)) for pid in pids) and not lab.living())


def test_a_command_that_is_terminated_in_a_hung_step_waits_for_close(lab):
    command = endless_eval(lab, "Arm", '--set=env.kwargs={fault="hang", parking=0.3}')
    until((lab.folder / "struck").exists)
    command.terminate()
    assert "Traceback" not in command.ends_with(-signal.SIGTERM)
    assert diary(lab.folder) == A_LIFE
    assert lab.living() == []


def test_live_copies_have_different_numbers_unless_the_user_gives_one():
    async def main():
        async with (
            pool_of(config_of("Numbered"), count=2) as batch,
            pool_of(config_of("TestNumbered-v0")) as registered,
            pool_of(config_of("numbered_vector"), count=3) as vector,
            pool_of(config_of("Numbered", worker_id=700), count=2) as given,
        ):
            return [
                (await observed(pool)).ravel().tolist()
                for pool in (batch, registered, vector, given)
            ]

    batch, registered, vector, given = asyncio.run(main())
    assert len(numbers := {*batch, *registered, *vector}) == 6
    assert numbers <= set(range(64))
    assert given == [700, 700]


async def two_episodes(config, seed):
    async with pool_of(config, seed=seed) as pool:
        first = await observed(pool)
        await pool.poll()
        pool.reset(seed)
        return np.concatenate([first, await observed(pool)])


def test_global_generators_follow_the_seed_from_the_import_on():
    first, again, other = (asyncio.run(two_episodes(config_of("Dice"), n)) for n in (1, 1, 2))
    assert (first == again).all()
    assert (first[0] == first[1]).all()
    assert (first != other).all()


def test_torch_is_seeded_though_it_is_imported_only_later():
    first, second = asyncio.run(two_episodes(config_of("Dice", uses_torch=True), 1))
    assert first[-1] == second[-1]


def test_the_first_check_meets_a_mistake_that_an_early_reset_shows():
    with pytest.raises(UserError, match=r"shape \(1,\).*got shape \(2,\)"):
        asyncio.run(describe(config_of("ShapeShifter", at=0)))


def test_a_module_that_parses_arguments_sees_none(tmp_path):
    (tmp_path / "parsing.py").write_text(
        "import argparse, gymnasium\n"
        "parser = argparse.ArgumentParser()\n"
        "parser.add_argument('--name', default='CartPole-v1')\n"
        "parser.parse_args()\n"
        "def make(): return gymnasium.make(parser.parse_args().name)\n"
    )
    spec = asyncio.run(describe(Config(env=EnvSettings(id="parsing.py:make")))).spec
    assert spec.policies["default"].action.kind == "Discrete"
