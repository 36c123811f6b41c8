"""The episode loop over real simulator processes, into a real replay buffer."""

import asyncio

import numpy as np
import pytest

from rollcast.actors.adder import Adder, Experience
from rollcast.actors.env_loop import EnvironmentLoop
from rollcast.actors.evaluation import play
from rollcast.actors.outbox import Outbox
from rollcast.actors.policies.base import UniformPolicy
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.shared.config.schema import Config, EnvSettings
from rollcast.shared.data.rows import Episode, row_dtype
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.stopwatch import Stopwatch
from tests.lab import ENVS
from tests.samples import POLICY_SPEC

POLICIES = {"default": UniformPolicy(POLICY_SPEC, np.random.default_rng(0))}


def with_pool(use, name, count=1, timeout=60, **kwargs):
    async def main():
        settings = EnvSettings(id=f"{ENVS}:{name}", kwargs=kwargs, step_timeout=timeout)
        pool = SimulatorPool(Config(env=settings), count, 0, Meter())
        try:
            await pool.open()
            return await use(pool)
        finally:
            await pool.close()

    return asyncio.run(main())


def collect(name, steps, **options):
    async def use(pool):
        adder = Adder(pool, "actor-7")
        env_loop = EnvironmentLoop(pool, POLICIES, adder, Stopwatch())
        while adder.spent < steps:
            await env_loop.step()
        return adder.flush()

    experience = with_pool(use, name, **options)
    buffer = ReplayBuffer(POLICY_SPEC, 1_000)
    assert buffer.append(experience.rows["default"].view(row_dtype(POLICY_SPEC))) == 0
    built = buffer.transitions(buffer.all_transitions(), gamma=0.5, n_step=1)
    before, after = built.observation["observation"], built.next_observation["observation"]
    assert (after - before == [0, 1]).all(), "a transition spans a gap or two episodes"
    assert len(after) == experience.steps
    return experience, after.astype(int).tolist(), built.discount


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_vectors_time_limits_never_stop_bootstrapping(mode):
    experience, _, discounts = collect("counters", 60, count=3, mode=mode)
    assert set(discounts) == {0.5}
    assert {(each.length, each.episode_return, each.ending) for each in experience.episodes} == {
        (length, length, "truncated") for length in (2, 3, 4)
    }


def test_a_chunk_is_full_before_any_episode_loses_its_info():
    info = {f"key_{number}": number for number in range(12)}
    episode = Episode(policy="default", episode_return=0, length=1, ending="truncated", info=info)

    async def use(pool):
        adder = Adder(pool, "actor-7")
        for _ in range(32):  # steps, each of which ends an episode in 512 environments
            for _ in range(0 if adder.is_full else 512):
                adder.ended(episode)
        return adder.flush()

    assert with_pool(use, "Counter").episodes == [episode] * 1_024


def test_only_a_termination_has_no_discount():
    _, _, discounts = collect("Counter", 6, length=3, terminates=True)
    assert discounts.tolist() == [0.5, 0.5, 0] * 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("hang", "hung for 3 s"),
        ("raise", "RuntimeError: the emulator fell over"),
        ("segfault", "SIGSEGV"),
        ("exit", "exited with code 3"),
    ],
)
def test_a_failed_environment_is_replaced_with_no_false_terminal(tmp_path, caplog, fault, cause):
    marker = str(tmp_path / "failed")
    experience, stored, discounts = collect("Faulty", 12, timeout=3, fault=fault, marker=marker)
    assert stored[5:9] == [[1, 1], [1, 2], [0, 1], [0, 2]]
    assert set(discounts) == {0.5}
    assert [(each.length, each.ending) for each in experience.episodes] == [
        (5, "truncated"),
        (2, "interrupted"),
        (5, "truncated"),
    ]
    assert cause in caplog.text


@pytest.mark.parametrize(("field", "kept"), [("reward", [1, 2, 4, 5]), ("observation", [1, 2, 5])])
def test_a_step_that_is_not_finite_is_dropped_counted_and_named(caplog, field, kept):
    experience, stored, _ = collect("Faulty", 10, fault=field)
    assert stored[5:] == [[1, step] for step in kept]
    assert experience.dropped == 5 - len(kept)
    assert f"actor-7 dropped a step, because its {field} was NaN" in caplog.text


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("Broken", RunFailed, "the licence server is down"),
        ("AlwaysNan", RunFailed, "reward has been NaN"),
        ("WrongShape", UserError, r"shape \(3,\).*got shape \(2,\)"),
    ],
)
def test_an_environment_that_never_works_fails_with_its_cause(name, error, cause):
    with pytest.raises(error, match=cause):
        collect(name, 10_000)


async def scores(pool, **limits):
    matches = await play(pool, POLICIES, Stopwatch(), seed=0, **limits)
    return [each.episode_return for match in matches for each in match.episodes]


def test_scoring_does_not_favour_short_episodes_and_cuts_off_endless_ones():
    async def use(pool):
        return [sorted(await scores(pool, games=3, max_steps=n)) for n in (100, 1)]

    assert with_pool(use, "counters", count=3) == [[2, 3, 4], [1] * 3]


def test_an_episode_that_a_crash_cuts_short_is_played_again_not_scored(tmp_path):
    async def use(pool):
        return await scores(pool, games=3, max_steps=99)

    assert with_pool(use, "Faulty", fault="raise", marker=str(tmp_path / "failed")) == [5, 5, 5]


def test_a_full_outbox_drops_and_counts_the_oldest_chunks_that_cannot_have_arrived():
    outbox = Outbox(max_bytes=3_500_000)
    for _ in range(10):
        outbox.put(Experience({"default": np.zeros(1_000_000, np.uint8)}, [], steps=10, dropped=1))
    sent = []
    while outbox:
        sent.append((outbox.first().sequence, outbox.first().dropped))
        outbox.acknowledge()
    assert sent == [(1, 80), (9, 80), (10, 80)]
    assert outbox.bytes == 0
