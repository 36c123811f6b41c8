"""The short form of benchmarks/chaos.py."""

import signal

import pytest

from benchmarks import chaos
from benchmarks.harness import scratch_run
from tests.lab import PATIENCE, SMALL


@pytest.mark.parametrize(
    ("algo", "memory", "victims"),
    [
        ("sac", "none", ("broker", "critic", "policy")),
        ("flashsac", "gru", chaos.ROLES),
        ("dqn", "none", ("broker", "critic", "actor")),
    ],
)
def test_no_acknowledged_transition_is_missing_or_doubled(algo, memory, victims):
    settings = SMALL | {"replay.prioritized": True, "algo.memory": memory}
    env, members = ("CartPole-v1", 4) if algo == "dqn" else ("Pendulum-v1", 5)
    with scratch_run() as run:
        chaos.train(
            run, "--steps=1e6", f"--algo={algo}", settings=settings | {"env.kwargs.env": env}
        )
        run.when(lambda status: status.weights_version > 0, patience=PATIENCE)
        tormentor = chaos.Tormentor(run, seed=0)
        for role in victims:
            tormentor.strike(role)
            tormentor.strike(role, freeze_seconds=1)
        tormentor.strike("broker", freeze_seconds=7)  # long enough for everybody to give up on it
        tormentor.rampage(victims, kills=len(victims) + 4)

        _, status = run.when(lambda status: len(status.members) == members, patience=PATIENCE)
        run.when(lambda later: later.env_steps > status.env_steps + 200, patience=PATIENCE)
        run.processes[0].send_signal(signal.SIGTERM)
        assert run.processes[0].wait(PATIENCE) == 0
        _, stopped = run.when(lambda status: status.state == "stopped")
        audit = chaos.audit(run.directory, run.directory.with_name("counts"))

    assert stopped.env_steps >= status.env_steps
    assert (audit.stored, audit.doubled, audit.missing) == (stopped.env_steps, 0, 0)
    assert (stopped.dropped, stopped.rejected) == (0, 0)
    if "actor" not in victims:
        assert audit.unsent == 0
