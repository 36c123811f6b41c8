"""What an operator does to a live run: profile it, scale it, and point roles at it."""

import csv

from tests.lab import free_port, names, until

LONG = 1_000_000


def test_a_slow_environment_shows_in_the_profile_and_more_actors_can_be_added(lab):
    train = lab.train(
        "Counter", LONG, {"env.kwargs.seconds": 0.5, "algo.warmup_steps": 0}, "--actors=1"
    )

    def steps_timed():
        phases = lab.json("profile", lab.run_dir, "--json")["phases"]
        return next((each for each in phases if each["phase"] == "step_env"), {"calls": 0})

    lab.when(lambda status: status.bottleneck == "actor" and steps_timed()["calls"] > 3)
    assert "More actors would help" in lab.run("status", lab.run_dir)
    assert "actor-0  step_env" in lab.call("profile", lab.run_dir)
    assert "cannot write" in lab.call(
        "profile", lab.run_dir, "--csv=no/such.csv", "--reset", code=2
    )

    lab.call("pause", lab.run_dir)
    lab.call("profile", lab.run_dir, "--csv=profile.csv", "--reset")
    with (lab.folder / "profile.csv").open() as file:
        [row] = (row for row in csv.DictReader(file) if row["phase"] == "step_env")
    assert int(row["calls"]) > 3
    assert float(row["max_seconds"]) >= 0.5
    lab.call("profile", lab.run_dir, "--reset")
    assert steps_timed()["calls"] <= 1  # the step that was under way
    lab.call("resume", lab.run_dir)

    lab.call("scale", lab.run_dir, "--actors=3")
    lab.pid("actor-2")
    lab.signal("broker")  # the next one has not heard of it, and the launcher remembers
    lab.when(lambda status: status.wanted_actors is None and "actor-2" in names(status))
    lab.call("scale", lab.run_dir, "--actors=2")
    lab.when(lambda status: names(status) == {"broker", "critic", "policy", "actor-0", "actor-1"})
    until(lambda: {"train_critic", "train_policy"} <= set(lab.call("profile", lab.run_dir).split()))
    lab.call("stop", lab.run_dir)
    assert train.ends_with(0).count("Restarting it") == 1
    ended = lab.json("profile", lab.run_dir, "--json")["phases"]
    assert {"step_env", "train_critic", "train_policy"} <= {each["phase"] for each in ended}
    assert "no broker running" in lab.call("scale", lab.run_dir, "--actors=1", code=2)


def test_roles_and_commands_take_the_address_and_keys_from_variables(lab):
    lab.call("keygen", "keys")
    address = f"tcp://127.0.0.1:{free_port()}"

    def holding(keys):
        return {"variables": {"ROLLCAST_BROKER": address, "ROLLCAST_KEYS": keys}}

    broker = lab.broker("Counter", LONG, {"algo.updates_per_step": 200}, **holding("keys"))
    assert f"Listening on {address}" in broker.output
    lab.start("learner", "both", **holding("keys/learner"))
    lab.start("actor", **holding("keys/actor"))
    lab.when(lambda status: status.bottleneck in ("both", "broker", "network"))
    assert "More actors would not help" in lab.run("status", **holding("keys/actor"))
    assert "running" in lab.run("status", lab.run_dir, variables={"ROLLCAST_BROKER": "ipc://other"})
    refusal = lab.run("scale", "--actors=1", code=2, **holding("keys/operator"))
    assert "docker compose up --scale" in refusal
    lab.run("stop", **holding("keys/operator"))
    broker.ends_with(0)


def test_variables_meant_for_another_run_do_not_reach_a_launchers_roles(lab):
    variables = {"ROLLCAST_BIND": "tcp://127.0.0.1:1", "ROLLCAST_KEYS": "nowhere"}
    lab.train("Counter", 120, variables=variables).ends_with(0)
    assert lab.status().state == "finished"
