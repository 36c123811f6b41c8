"""Roles started one by one, as systemd or compose would start them."""

import os
import shutil
import signal

import numpy as np
import psutil
import pytest

import rollcast
from rollcast.shared.storage.log_end import read_ledger
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import free_port, names

LONG = 1_000_000


def newest_snapshot(lab, part):
    return RunDirectory(lab.run_dir).checkpoints.latest().policies["default"].snapshots[part]


def test_roles_start_in_any_order_come_and_go_and_all_exit_0(lab):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    at = f"--broker={endpoint}"
    first, critic = lab.start("actor", at), lab.start("learner", "critic", at)
    first.says("No broker answers")
    broker = lab.broker("Counter", 1_200, {"env.kwargs.seconds": 0.005}, f"--bind={endpoint}")
    waiting = lab.when(lambda status: status.env_steps > 100 and "critic" in names(status))
    assert (waiting.state, waiting.reason) == ("waiting", "for a policy learner")

    second = lab.start("actor", at, "--name=second")
    lab.pid("second")
    policy = lab.start("learner", "actor", at)
    lab.when(lambda status: status.updates["policy"] > 0)
    first.terminate()
    first.ends_with(0)
    # SIGTERM hands over the optimiser too: the successor loses no update.
    lab.call("pause", at)
    critic.terminate()
    critic.ends_with(0)
    critic = lab.start("learner", "critic", at)
    lab.call("resume", at)

    for process in (broker, second, critic, policy):
        assert "The run has finished" in process.ends_with(0)
    status = lab.status()
    assert (status.env_steps, status.updates) == (1_200, {"critic": 1_100, "policy": 1_100})
    assert newest_snapshot(lab, "critic")["critic_optimizer.step_0"] == 1_100
    assert {row["actor"] for row in lab.table("episodes.csv")} == {"actor-0", "second"}
    assert "Training the critic on" in (lab.run_dir / "logs/critic.log").read_text()


def test_one_learner_holds_both_parts_and_follows_a_broker_that_returns_with_new_settings(lab):
    broker = lab.broker("Counter", LONG)
    learner, actor = lab.member("learner", "both"), lab.member("actor")
    lab.when(lambda status: status.updates["policy"] > 0)
    broker.terminate()
    broker.ends_with(0)
    before, stopped = newest_snapshot(lab, "policy"), lab.status()

    changes = {"algo.policy_lr": 1e-12, "env.kwargs.length": 3}
    broker = lab.broker("Counter", stopped.env_steps + 200, changes, "--accept-env-change")
    for process in (broker, learner, actor):
        process.ends_with(0)
    after = newest_snapshot(lab, "policy")
    steps = "policy_optimizer.step_0"
    assert after[steps] == lab.status().updates["policy"] > before[steps]
    weight = "policy.head.layers.0.weight"
    np.testing.assert_allclose(after[weight], before[weight], atol=1e-6)
    assert after["temperature.log_alpha"] != before["temperature.log_alpha"]
    assert lab.table("episodes.csv")[-1]["length"] == "3"


def test_a_run_restored_from_a_backup_is_not_overwritten_by_a_learner_that_lived_on(lab):
    broker = lab.broker("Counter", LONG)
    lab.member("learner", "both")
    lab.member("actor")
    lab.when(lambda status: status.updates["policy"] > 0)
    broker.terminate()
    broker.ends_with(0)
    shutil.copytree(lab.run_dir, lab.folder / "backup")
    backed_up = lab.status()

    broker = lab.broker("Counter", LONG)
    lab.when(lambda status: status.updates["policy"] > backed_up.updates["policy"] + 100)
    broker.terminate()
    broker.ends_with(0)
    shutil.rmtree(lab.run_dir)
    (lab.folder / "backup").rename(lab.run_dir)
    lab.broker("Counter", backed_up.env_steps + 50).ends_with(0)
    assert (
        newest_snapshot(lab, "policy")["policy_optimizer.step_0"] == lab.status().updates["policy"]
    )


def test_four_actors_and_a_restarted_one_have_five_random_streams_from_the_seed(tmp_path, lab):
    def first_actions(lab):
        lab.broker("Counter", LONG, {"algo.warmup_steps": 50_000, "env.kwargs.seconds": 0.05})
        actors = [lab.member("actor") for _ in range(4)]

        def starts():
            replay = rollcast.read_replay(lab.run_dir)
            return replay["action"][(replay["observation"] == 0).all(axis=1), 0]

        lab.when(lambda status: status.env_steps and len(starts()) == 4)
        actors[0].kill()
        lab.member("actor")
        lab.when(lambda _: len(starts()) == 5)
        lab.call("stop", lab.run_dir)
        return set(starts())

    streams = first_actions(lab)
    assert len(streams) == 5
    lab.run_dir = tmp_path / "again"
    assert first_actions(lab) == streams


def test_frozen_members_are_replaced_and_a_thawed_learner_is_refused(lab):
    lab.broker("Counter", LONG)
    critic, actor = lab.member("learner", "critic"), lab.member("actor", "--name=frozen")
    lab.member("learner", "policy")
    lab.when(lambda status: status.updates["critic"] > 0)
    for process in (critic, actor):
        process.send_signal(signal.SIGSTOP)

    lab.member("actor", "--name=fresh")
    held = lab.when(
        lambda status: "fresh" in names(status) and not {"frozen", "critic"} & names(status)
    )
    # With a learner away, actors are held to the window: memory cannot grow.
    assert held.env_steps - 100 - held.updates["critic"] <= 16 + 80 + 2 * 32

    successor = lab.member("learner", "critic")
    lab.when(lambda status: status.updates["critic"] > held.updates["critic"] + 16)
    lab.call("pause", lab.run_dir)
    for process in (critic, actor):
        process.send_signal(signal.SIGCONT)
    assert f"already has a learner (pid {successor.pid}" in critic.ends_with(2)
    assert (lab.pid("critic"), lab.pid("frozen")) == (successor.pid, actor.pid)


def test_a_real_time_actor_waits_for_neither_learners_nor_broker(lab):
    settings = {"env.realtime": True, "env.kwargs.seconds": 0.002}
    broker = lab.broker("Counter", LONG, settings)
    actor = lab.member("actor")
    lab.when(lambda status: status.env_steps > 1_000)
    broker.kill()
    actor.says("No broker answers")
    stored = lab.status().env_steps

    broker = lab.broker("Counter", stored + 1, settings)  # what the outbox holds is far more
    lab.when(lambda status: status.env_steps > stored + 100)
    lab.member("learner", "both")
    broker.ends_with(0)
    status = lab.status()
    assert status.dropped == 0
    assert 0 < status.updates["critic"] <= 16 + 80  # the other owed batches are skipped


@pytest.mark.parametrize("is_realtime", [True, False])
def test_a_learner_gives_way_only_to_real_time_actors(lab, is_realtime):
    lab.broker("Counter", LONG, {"env.realtime": is_realtime, "env.kwargs.seconds": 0.002})
    lab.member("actor")
    learner = lab.member("learner", "both")
    lab.when(lambda status: status.weights_version > 0)
    threads = psutil.Process(learner.pid).threads()
    nicest = max(os.getpriority(os.PRIO_PROCESS, thread.id) for thread in threads)
    assert nicest == (max(os.nice(0), 10) if is_realtime else os.nice(0))


def test_a_slow_environments_steps_arrive_one_by_one(lab):
    lab.broker("Counter", LONG, {"env.kwargs.seconds": 1.0})
    lab.member("actor")
    lab.when(lambda status: status.env_steps >= 2)
    lab.call("stop", lab.run_dir)
    ledger = read_ledger(lab.run_dir / "replay")
    [(chunks, _)] = ledger.sessions.values()
    assert chunks >= ledger.env_steps


def test_an_actor_left_over_from_another_run_is_sent_away(lab):
    bind = f"--bind=tcp://127.0.0.1:{free_port()}"
    broker = lab.broker("Counter", LONG, {}, bind)
    actor = lab.member("actor")
    lab.when(lambda status: status.env_steps > 0)
    broker.kill()
    broker.wait()
    lab.run_dir = lab.folder / "another"
    lab.broker("Counter", LONG, {}, bind)
    assert "belongs to a different run" in actor.ends_with(2)
    assert lab.status().env_steps == 0


@pytest.mark.parametrize(
    ("role", "number"), [("actor", signal.SIGINT), ("learner both", signal.SIGTERM)]
)
def test_a_signal_ends_a_role_that_has_no_broker(lab, role, number):
    process = lab.start(*role.split(), f"--broker=tcp://127.0.0.1:{free_port()}")
    process.says("No broker answers")
    process.send_signal(number)
    assert "Traceback" not in process.ends_with(0)
