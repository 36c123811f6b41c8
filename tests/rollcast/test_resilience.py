"""Short forms of benchmarks/resilience."""

import signal
from functools import partial

import pytest

from benchmarks.harness import scratch_run
from benchmarks.resilience import audit, kills, power_cuts
from benchmarks.resilience.parsers import PARSERS
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import PATIENCE, ROOT, SMALL, until


@pytest.mark.parametrize(
    ("algo", "memory", "victims"),
    [
        ("sac", "none", ("broker", "critic", "policy")),
        ("flashsac", "gru", (*kills.ROLES, "simulator")),
        ("dqn", "none", ("broker", "critic", "several")),
    ],
)
def test_no_acknowledged_transition_is_missing_or_doubled(algo, memory, victims):
    settings = SMALL | {"replay.prioritized": True, "algo.memory": memory}
    env, members = ("CartPole-v1", 4) if algo == "dqn" else ("Pendulum-v1", 5)
    with scratch_run() as run:
        settings["env.kwargs.env"] = env
        launch = partial(audit.train, run, "--steps=1e6", f"--algo={algo}", settings=settings)
        tormentor = kills.Tormentor(run, 0, launch)
        run.when(lambda status: status.weights_version > 0, patience=PATIENCE)
        for role in victims:
            tormentor.strike(role)
            tormentor.strike(role, freeze_seconds=1)
        tormentor.strike("broker", freeze_seconds=7)  # long enough for everybody to give up on it
        tormentor.rampage(dict.fromkeys(victims, 1), kills=4)
        if algo == "dqn":
            tormentor.strike("launcher")

        _, status = run.when(lambda status: len(status.members) == members, patience=PATIENCE)
        run.when(lambda later: later.env_steps > status.env_steps + 200, patience=PATIENCE)
        run.processes[0].send_signal(signal.SIGTERM)
        assert run.processes[0].wait(PATIENCE) == 0
        _, stopped = run.when(lambda status: status.state == "stopped")
        found = audit.audit(run.directory, run.counts)

    assert stopped.env_steps >= status.env_steps
    assert (found.stored, found.doubled, found.missing) == (stopped.env_steps, 0, 0)
    assert (stopped.dropped, stopped.rejected) == (0, 0)
    if algo == "sac":
        assert found.unsent == 0


def test_after_power_cuts_a_run_continues_with_all_that_it_had_synced():
    with scratch_run() as run:
        settings = SMALL | {"checkpoint.interval": 1}
        host = power_cuts.Machine(run, "--steps=1e6", "--algo=sac", "--actors=1", settings=settings)
        checkpoints = RunDirectory(run.directory).checkpoints
        for keeps_names in (False, True):
            host.boot()
            host.work(0, once_it_advances=True)
            steps = run.when(lambda status: status.members)[1].env_steps
            until(lambda seen=steps: (last := checkpoints.latest()) and last.env_steps > seen)
            loss = host.cut_power(keeps_names=keeps_names)
            assert host.steps > steps  # since the log is synced before a checkpoint
            assert loss.checkpoints <= 1


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_takes_its_samples_and_all_that_fuzzing_has_found(name):
    findings = (ROOT / "tests" / "fixtures" / "fuzzing").glob(f"{name}-*")
    inputs = [*PARSERS[name].samples(), *(path.read_bytes() for path in findings)]
    assert inputs
    for data in inputs:
        PARSERS[name].parse(data)
