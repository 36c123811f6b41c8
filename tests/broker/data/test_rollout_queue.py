"""The on-policy data source: each step once, in order, and never too old."""

import itertools
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.shared.data.rows import End
from tests import samples
from tests.broker.bench import Bench

PPO = {"algo.name": "ppo", "algo.rollout_steps": 10}


def begun(folder, **changes):
    bench = Bench(folder, **PPO | changes)
    assert not bench.run.is_collecting
    bench.learn_all()
    assert bench.run.is_collecting
    return bench


def steps_in(bundle):
    """Each step's (stream, step)."""
    data = bundle.sequences
    return [tuple(each) for each in data.observation["observation"][data.after]] if data else []


def test_sequences_link_interleaved_episodes_and_hold_each_observation_once():
    buffer = ReplayBuffer(samples.POLICY_SPEC, 8, first_row=5, extras=("log_pi", "version"))
    for number, steps, end in (
        (1, [0, 1], 0),
        (2, [0, 1], 0),
        (1, [2], End.TERMINATED),
        (2, [2, 3], 0),
    ):
        buffer.append(samples.stream(number, steps, end, version=0))
    data = buffer.sequences(buffer.all_transitions()[:4], gamma=0.5)
    seen = data.observation["observation"]
    assert len(seen) == 6
    assert seen[data.before].tolist() == [[1, 0], [2, 0], [1, 1], [2, 1]]
    assert seen[data.after].tolist() == [[1, 1], [2, 1], [1, 2], [2, 2]]
    assert (data.successor.tolist(), data.discount.tolist()) == ([2, 3, -1, -1], [0.5, 0.5, 0, 0.5])


@pytest.mark.parametrize(("max_lag", "rollouts"), [(0, 1), (3, 2)])
def test_actors_get_credit_for_one_rollout_ahead_at_most(tmp_path, max_lag, rollouts):
    bench = begun(tmp_path, **{"algo.max_lag": max_lag})
    assert bench.feed.source.allowance(1).room == 10 * rollouts
    bench.push(1, steps=10 * rollouts, version=1)
    bench.learn("critic")
    assert bench.feed.source.allowance(1).room == 0
    bench.learn("policy")
    assert bench.feed.source.allowance(1).room == 10


def test_steps_older_than_the_bound_are_left_out_and_counted(tmp_path):
    bench = begun(tmp_path, **{"algo.max_lag": 1})
    for sequence in (1, 2):
        bench.push(sequence, version=1)
        bench.learn_all()
    assert bench.feed.source.readings()["policy_lag_max_versions"] == 1
    bench.push(3, steps=4, version=1)
    bench.push(4, steps=5, version=2)
    bench.push(5, steps=5, version=3)
    assert {stream % 1000 for stream, _ in steps_in(bench.learn("policy"))} == {4, 5}
    assert bench.feed.source.readings() == {
        "stale_steps": 4,
        "policy_lag_versions": 0.5,
        "policy_lag_max_versions": 1,
    }


def test_of_what_real_time_actors_have_piled_up_the_newest_is_learnt(tmp_path):
    bench = begun(tmp_path, **{"env.realtime": True})
    bench.push(1, steps=35, version=1)
    assert [step for _, step in steps_in(bench.learn("policy"))] == list(range(26, 36))
    assert bench.feed.source.readings()["stale_steps"] == 25


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["critic", "policy", "push", "push", "kill"]), max_size=30))
def test_through_restarts_each_part_learns_every_step_exactly_once(events):
    with tempfile.TemporaryDirectory() as folder:
        changes = PPO | {"steps": 56, "algo.max_lag": 99}
        bench, chunks, learnt = (
            begun(folder, **changes),
            iter(range(1, 9)),
            {"critic": [], "policy": []},
        )
        for event in [*events, *["push"] * 8, *["critic", "policy"] * 12]:
            if event == "kill":
                bench.restart(**changes)
            elif event != "push":
                if bundle := bench.learn(event):
                    learnt[event] += steps_in(bundle)
            elif sequence := next(chunks, None):
                bench.push(sequence, steps=7, version=1)
        bench.learn_all()
        assert bench.run.state == "finished"
        assert learnt["critic"] == learnt["policy"] == sorted(set(learnt["policy"]))
        assert len(learnt["policy"]) == 56


def test_a_snapshot_that_one_part_has_taken_does_not_come_back_as_a_rollout(tmp_path):
    changes = PPO | {"algo.max_lag": 0}
    bench = begun(tmp_path, **changes)
    bench.feed.request_snapshot()
    bench.run.advance(bench.now)
    bench.push(1, version=2)
    assert not bench.learn("policy").batches
    bench.restart(**changes)
    bench.learn_all()
    assert bench.updates == [1, 1]
    assert bench.feed.source.allowance(1).room == 10


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from(["critic", "policy", "push", "kill", "pause", "snapshot"]), max_size=25
    )
)
def test_synchronous_ppo_never_deadlocks(events):
    with tempfile.TemporaryDirectory() as folder:
        changes, sequences = PPO | {"algo.max_lag": 0}, itertools.count(1)
        bench = begun(folder, **changes)
        for event in events:
            if event == "kill":
                bench.restart(**changes)
            elif event == "pause":
                bench.run.ledger.tally.paused ^= True
            elif event == "snapshot":
                bench.feed.request_snapshot()
            elif event == "push":
                bench.push(next(sequences), steps=7, version=bench.run.ledger.weights_version)
            else:
                bench.learn(event)
        bench.run.ledger.tally.paused = False
        bench.learn_all()
        assert bench.run.is_collecting
        assert bench.feed.source.allowance(1).room > 0
