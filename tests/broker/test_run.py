"""The run's decisions, on a clock that the tests set."""

import gc
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollcast import read_replay
from rollcast.shared.data.rows import Episode
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.wire import Scores
from rollcast.shared.records import MAX_COUNT
from rollcast.shared.storage.run_directory import RunDirectory
from tests import samples
from tests.broker.bench import Bench


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["acked", "unacked", "kill"]))))
def test_every_chunk_is_stored_once_through_resends_and_restarts(events):
    with tempfile.TemporaryDirectory() as folder:
        bench, due, sent = Bench(folder), {"a": 1, "b": 1}, set()
        for session, event in events:
            if event == "kill":
                bench.restart()
                continue
            bench.push(due[session], steps=1, session=session)
            sent.add(due[session] + 1000 * ord(session))
            due[session] += event == "acked"
        assert sorted(read_replay(folder)["observation"][:, 0]) == sorted(sent)
        assert bench.run.ledger.env_steps == len(sent)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["critic", "critic", "policy", "push", "wait", "kill"]), max_size=40)
)
def test_whatever_the_order_a_run_finishes_with_its_updates_done_and_a_matched_checkpoint(events):
    with tempfile.TemporaryDirectory() as folder:
        bench, chunks = Bench(folder, steps=105), iter(range(1, 6))
        for event in events:
            if event == "kill":
                bench.restart(steps=105)
            elif event == "wait":
                bench.now += 31
            elif event != "push":
                bench.learn(event)
            elif sequence := next(chunks, None):
                bench.push(sequence, steps=21)
        for sequence in chunks:
            bench.push(sequence, steps=21)
        bench.learn_all()

        assert bench.run.state == "finished"
        assert bench.updates == [95, 95]
        saved = bench.run.directory.checkpoints.latest().policies["default"]
        assert {tensors["weight"][0] for tensors in saved.snapshots.values()} == {saved.bundle}
        assert saved.progress["policy"].batches == 95


def test_both_parts_get_the_same_bundle_and_neither_gets_far_ahead(tmp_path):
    bench = Bench(tmp_path)
    bench.push(1, steps=100)
    first, second, third = (bench.learn("policy") for _ in range(3))
    assert (first.number, second.number, third) == (1, 2, None)
    assert bench.learn("critic") is first
    assert bench.learn("policy").number == 3


def test_actors_get_no_policy_until_the_warm_up_is_over(tmp_path):
    bench = Bench(tmp_path)
    bench.push(1, steps=5)
    bench.feed.request_snapshot()
    bench.learn_all()
    assert bench.feed.is_settled
    assert bench.run.published() == {}


def test_a_changed_ratio_neither_refunds_nor_charges_for_the_past(tmp_path):
    bench = Bench(tmp_path)
    bench.push(1, steps=90)
    bench.learn_all()
    bench.run.write_ahead_log.record_tally()
    bench.restart(**{"algo.updates_per_step": 4})
    bench.push(2, steps=4)
    bench.learn_all()
    assert bench.updates == [80 + 16] * 2


def test_a_report_that_does_not_fit_changes_nothing(tmp_path):
    bench = Bench(tmp_path)
    bench.push(1, steps=100)
    bench.learn("critic")
    good = samples.outcome("critic", bench.feed.bundles[2])
    for number, changes in (
        (1, {}),
        (3, {}),
        (2, {"weights": {"weight": np.zeros(4, np.float32)}}),
        (2, {"weights": {"weight": np.zeros(3, np.float64)}}),
        (2, {"errors": np.zeros(3)}),
        (2, {"artefact": samples.outcome("policy", bench.feed.bundles[2]).artefact}),
    ):
        with pytest.raises(Malformed):
            bench.run.learn("default", "critic", number, good.model_copy(update=changes), 0)
    assert bench.updates == [8, 0]


def test_versions_and_layouts_hold_across_a_restart(tmp_path):
    bench = Bench(tmp_path)
    bench.push(1, steps=100)
    bench.learn_all()
    version = bench.run.published()["default"].version
    bench.restart()
    assert bench.run.published()["default"].version == version > bench.feed.matched.bundle

    bench.push(2)
    good = samples.outcome("critic", bench.feed.bundles[version + 1])
    bad = good.model_copy(update={"snapshot": {"other": np.zeros(1)}})
    with pytest.raises(Malformed, match="snapshot changed"):
        bench.run.learn("default", "critic", version + 1, bad, 0)
    assert bench.learn("critic")


def test_a_refused_start_leaves_the_stored_config_alone(tmp_path):
    bench = Bench(tmp_path)
    with pytest.raises(UserError, match="bytes of memory"):
        bench.restart(**{"replay.capacity": 1e13})
    assert RunDirectory(tmp_path).config().replay.capacity == 5_000


def test_claimed_drops_cannot_overflow_the_ledger(tmp_path):
    bench = Bench(tmp_path)
    for session in "ab":
        chunk = samples.episode_chunk(1, dropped=MAX_COUNT)
        bench.run.append(bench.member("actor", session), chunk, bench.now)
    bench.restart()
    assert bench.run.ledger.dropped == MAX_COUNT


def test_bundles_and_checkpoints_are_freed_without_waiting_for_the_cycle_collector(tmp_path):
    bench = Bench(tmp_path, **{"replay.prioritized": True})
    bench.push(1, steps=100)
    bench.learn_all()
    gc.collect()
    gc.disable()
    try:
        bench.now += 60
        bench.push(2, steps=100)
        bench.learn_all()
        assert gc.collect() == 0
    finally:
        gc.enable()
    assert len(bench.run.directory.checkpoints.paths()) == 2


def test_the_best_policy_is_the_one_that_was_evaluated_and_outlives_the_broker(tmp_path):
    bench = Bench(tmp_path, **{"eval.interval": 50})
    evaluator, versions = bench.member("evaluator"), []
    for sequence, episode_return in enumerate([1.0, 5.0, 3.0], start=1):
        bench.push(2 * sequence, steps=30)
        bench.learn_all()
        bench.push(2 * sequence + 1, steps=20)
        versions.append(bench.run.evaluation_for(evaluator)["default"].version)
        bench.learn_all()
        episode = Episode(
            policy="default", episode_return=episode_return, length=1, ending="truncated"
        )
        bench.run.record_evaluation(evaluator, Scores(episodes=[episode]), bench.now)
        assert bench.run.evaluation_for(evaluator) is None
    bench.restart()
    best = bench.run.checkpointer.best.policies["default"]
    assert (best.evaluation.mean_return, best.evaluation.env_steps) == (5.0, 100)
    assert best.artefact.tensors["weight"][0] == versions[1]


def test_a_slow_final_evaluation_does_not_hold_the_run_for_ever(tmp_path):
    bench = Bench(tmp_path, **{"steps": 30, "eval.interval": 50})
    bench.member("evaluator")
    bench.push(1, steps=30)
    bench.learn_all()
    assert bench.run.outcome is None
    bench.run.advance(bench.run.config.env_kind.final_evaluation_seconds + 1)
    assert bench.run.outcome == "finished"


def test_members_that_go_silent_are_found_and_their_names_reused(tmp_path):
    bench = Bench(tmp_path)
    first = bench.member("actor", "a")
    bench.now = 5.0
    assert bench.member("actor", "b").name == "actor-1"
    assert bench.run.members.silent(wire.SILENCE_SECONDS + 1) == [first]
    bench.run.members.remove(first)
    assert bench.member("actor", "c").name == first.name == "actor-0"


def test_a_probe_holds_all_the_reward_that_followed_each_step(tmp_path):
    bench = Bench(tmp_path, **{"algo.gamma": 0.5})
    for sequence in range(1, 8):
        bench.push(sequence, steps=3)
    probe = bench.feed.bundles[1].probe
    left = 3 - probe.observation["observation"][..., 1]
    np.testing.assert_allclose(probe.reward, 2 * (1 - 0.5**left))
    np.testing.assert_allclose(probe.discount, 0.5**left)


def test_a_start_is_a_restart_only_if_it_takes_a_place_that_was_left(tmp_path):
    bench = Bench(tmp_path)
    for present in (0, 1, 1, 2, 0):
        bench.run.ledger.tally.count_start("actor", present)
    bench.run.write_ahead_log.record_tally()
    bench.restart()
    assert bench.run.ledger.tally.restarts == {"actor": 2, "broker": 1}


def test_an_environment_cannot_invent_series_without_end(tmp_path):
    csv_logs = Bench(tmp_path).run.csv_logs
    for n in range(100):
        info = {"distance": n, f"key-{n}": 1}
        episode = Episode(
            policy="default", episode_return=0, length=1, ending="truncated", info=info
        )
        csv_logs.episodes(0, 0, "actor-0", [episode])
    assert csv_logs.recent_info("default") == {"distance": pytest.approx(94.5)}


@pytest.mark.parametrize("prioritized", [False, True])
def test_demonstrations_are_a_share_of_every_batch(tmp_path, prioritized):
    np.savez(
        tmp_path / "d.npz",
        observation=np.full((4, 2), -7),
        action=np.zeros(3),
        reward=np.full(3, 9),
    )
    settings = {"demos.path": str(tmp_path / "d.npz"), "replay.prioritized": prioritized}
    bench = Bench(tmp_path, **settings, **{"algo.n_step": 1})
    bench.push(1, steps=50)
    bundle = bench.feed.bundles[1]
    assert bundle.transitions.reward.tolist() == [[1, 1, 1, 9]] * 8
    assert (bundle.transitions.observation["observation"][:, 3] == -7).all()
    if prioritized:
        assert bundle.importance.shape == (8, 4)
        bench.feed.source.update_priorities(1, np.array([[0, 0, 0, 1e6]] * 8))
        assert bench.feed.source.readings()["replay_priority_max"] == 1
