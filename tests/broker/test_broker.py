"""A real broker process, with bare peers on its socket."""

import asyncio
import json
import os
import random
import re
import signal
import socket
import stat
import subprocess
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rollcast import read_replay
from rollcast.shared.data.rows import Episode
from rollcast.shared.errors import UserError
from rollcast.shared.protocol import codec, wire
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.meter import MetricSample
from rollcast.shared.transport.connection import Address, ask_once
from tests import samples
from tests.client import Client
from tests.lab import PATIENCE, free_port, names, require, require_program, until

LONG = 1_000_000


def push(client, sequence, **fields):
    return client.ask(wire.Push(chunk=samples.episode_chunk(sequence, **fields)))


def hello_with_shape(shape):
    hello = wire.Hello(role="actor", session="s", host="h", pid=1, spec=samples.SPEC).model_dump()
    hello["spec"]["policies"]["default"]["observation"]["shape"] = shape
    return hello


def fetch(port, path="/metrics"):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}") as response:
        return response.read().decode()


def series(port):
    families = text_string_to_metric_families(fetch(port))
    return [sample for family in families for sample in family.samples]


def test_an_acknowledged_chunk_outlives_sigkill_and_is_not_stored_again(lab):
    broker = lab.broker("Counter", LONG)
    assert "torch" not in Path(f"/proc/{broker.pid}/maps").read_text()
    with Client(lab.run_dir) as actor:
        run_id = actor.join(session="same").run_id
        assert push(actor, 1) == wire.Done()
        broker.kill()
    broker.wait()
    assert (lab.status().state, lab.status().env_steps) == ("stopped", 10)

    lab.broker("Counter", LONG)
    with Client(lab.run_dir) as actor:
        assert push(actor, 1).why == "stranger"
        assert actor.join(session="same", run_id=run_id).run_id == run_id
        assert push(actor, 1) == push(actor, 2) == wire.Done()
        assert (actor.status().env_steps, actor.status().duplicates) == (20, 1)
    assert len(read_replay(lab.run_dir)["reward"]) == 20


def test_the_answer_to_a_push_brings_credit_and_new_weights_but_never_waits_for_them(lab):
    lab.broker("Counter", LONG, {"algo.name": "ppo"}, base={})
    with Client(lab.run_dir) as actor, Client(lab.run_dir) as learner:

        def credit_after(sequence, have):
            rows = samples.stream(sequence, range(3), version=1)
            return actor.ask(wire.Push(chunk=samples.chunk(sequence, rows), have=have))

        until(lambda: isinstance(actor.join(session="a"), wire.Welcome))
        assert credit_after(1, {}) == wire.Credit(steps=0)  # PPO must first have a policy
        learner.join("both")
        bundle = learner.ask(wire.FetchBundle(policy="default", number=1)).bundle
        for part in ("critic", "policy"):
            outcome = samples.outcome(part, bundle)
            learner.ask(wire.Report(policy="default", part=part, bundle=1, outcome=outcome))

        credit = credit_after(2, {})
        assert (credit.steps, credit.artefacts["default"].version) == (512, 1)
        assert credit_after(3, {"default": 1}) == wire.Credit(steps=512)
        assert actor.ask(wire.AskCredit(have={})).artefacts.keys() == {"default"}
        actor.ask(wire.Control(command="pause"))
        assert credit_after(4, {}) == wire.Credit(steps=0)
        assert actor.status().replay_size == 8


def test_bad_messages_are_counted_and_the_run_goes_on(lab):
    broker = lab.broker("Counter", LONG)
    nan_reward, bad_end = (
        samples.stream(1, range(3), rewards=np.nan),
        samples.stream(1, range(3), 9),
    )
    huge = samples.stream(1, range(3))
    huge["observation"]["observation"][1] = 1e300
    chunks = [samples.chunk(1, rows) for rows in (nan_reward, bad_end, huge)]
    good = samples.episode_chunk(1)
    for changes in (
        {"rows": {"default": np.zeros(5, np.uint8)}},
        {"rows": {"default": np.zeros(37, np.float32)}},
        {"rows": {"other": good.rows["default"]}},
        {"steps": 11},
    ):
        chunks.append(good.model_copy(update=changes))
    noise = random.Random(0)
    bad = [
        *(wire.encode(wire.Push(chunk=chunk), 1) for chunk in chunks),
        wire.encode(wire.AskStart(), 1),
        wire.encode(wire.Credit(steps=1), 1),
        codec.encode([1, 1, "Push", {}]),
        codec.encode([1, 1, "Eval", {}]),
        codec.encode([1, 1, "Hello", hello_with_shape([0, 2**40])]),
        codec.encode([99, 1, "Push", {}]),
        *([noise.randbytes(noise.randrange(50))] for _ in range(200)),
    ]
    with Client(lab.run_dir) as actor:
        actor.join()
        refusals = [actor.exchange(frames) for frames in bad]
        assert all(isinstance(each, wire.Refused) for each in refusals)
        assert "reward must be finite" in refusals[0].detail
        assert push(actor, 1) == wire.Done()
        assert (actor.status().rejected, actor.status().env_steps) == (len(bad), 10)
    assert 1 <= broker.output.count("Rejected") < 20


def test_a_request_that_the_broker_cannot_read_fails_instead_of_waiting(lab):
    lab.broker("Counter", LONG)
    address = Address(RunDirectory(lab.run_dir).live_broker().endpoint)
    request = wire.FetchPolicies(have={str(name): 0 for name in range(codec.MAX_ITEMS + 1)})
    with pytest.raises(UserError, match="undecodable header"):
        asyncio.run(ask_once(address, request, wire.Policies, PATIENCE))


def test_a_member_of_another_run_or_with_another_spec_is_refused(lab):
    lab.broker("Counter", LONG)
    wider = samples.POLICY_SPEC.action.model_copy(update={"high": (2.0,)})
    other = samples.POLICY_SPEC.model_copy(update={"action": wider})
    with Client(lab.run_dir) as first, Client(lab.run_dir) as second:
        first.join()
        assert "different run" in second.join("critic", run_id="elsewhere").detail
        spec = samples.SPEC.model_copy(update={"policies": {"default": other}})
        assert "action space has high" in second.join(spec=spec).detail
        assert push(second, 1).why == "stranger"


def test_a_part_has_one_holder_until_that_one_is_gone(lab):
    lab.broker("Counter", LONG)
    with Client(lab.run_dir) as second:
        with Client(lab.run_dir) as first:
            assert first.join("critic").name == "critic"
            assert second.join("both").why == "taken"
        until(lambda: isinstance(second.join("both"), wire.Welcome))


def test_metrics_are_valid_and_do_not_grow_with_restarts_or_invented_names(lab):
    require_program("promtool")
    port = free_port()
    lab.broker("Counter", LONG, {}, f"--http=127.0.0.1:{port}")
    metrics = [
        MetricSample(name="actor_steps", value=7),
        MetricSample(name="actor_steps", policy="invented", value=1),
        MetricSample(name="actor_steps", label="invented", value=1),
        MetricSample(name="action_mean", label="16", value=1),
        MetricSample(name="invented", value=1),
        MetricSample(name="env_steps", value=1),
    ]
    for restart in range(50):
        with Client(lab.run_dir) as actor:
            actor.join(name=f"container-{restart}")
            push(actor, 1)
            actor.socket.send_multipart(wire.encode(wire.Heartbeat(metrics=metrics)))
            actor.status()

    name = '../=1+1 "é\\'
    episode = Episode(
        policy="default", episode_return=2, length=1, ending="truncated", info={"@x": 1}
    )
    with Client(lab.run_dir) as actor:
        actor.join(name=name)
        push(actor, 1, episodes=[episode])

        def only_this_actor():
            actor.socket.send_multipart(wire.encode(wire.Heartbeat(metrics=metrics, log=["hi"])))
            found = [
                each for each in series(port) if each.labels.get("member", "broker") != "broker"
            ]
            # One series is its own, and the other is its lag.
            own = {"member": name, "role": "actor", "run_id": actor.status().run_id}
            return [each.labels for each in found] == [own] * 2

        until(only_this_actor)
        subprocess.run(["promtool", "check", "metrics"], input=fetch(port).encode(), check=True)
    assert all(each.name.startswith("rollcast_") for each in series(port))
    assert [each.value for each in series(port) if each.name == "rollcast_env_steps_total"] == [510]
    assert json.loads(fetch(port, "/targets"))[0]["targets"] == [f"127.0.0.1:{port}"]
    assert lab.table("episodes.csv")[0].items() >= {"actor": name, "info.@x": "1.0"}.items()
    assert {path.name for path in (lab.run_dir / "logs").iterdir()} == {
        "broker.log",
        "____1_1____.log",
    }


def test_a_busy_port_socket_or_run_directory_is_a_clear_error(lab):
    lab.broker("Counter", LONG)
    endpoint = RunDirectory(lab.run_dir).live_broker().endpoint
    assert stat.S_IMODE(Path(endpoint.removeprefix("ipc://")).stat().st_mode) == 0o600
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for flags, message in (
            ([f"--run-dir={lab.run_dir}", "--steps=5"], "Another broker is already running"),
            ([f"--http={address}"], f"--http: cannot listen on {address}"),
            ([f"--bind=tcp://{address}"], f"--bind: cannot listen on tcp://{address}"),
            ([f"--bind={endpoint}"], "is in use"),
            (["--env=Pendulun-v1"], "Did you mean Pendulum-v1?"),
        ):
            output = lab.run("broker", *flags, code=2)
            assert message in output
            assert "Traceback" not in output
    assert (names(lab.status()), lab.status().steps) == ({"broker"}, LONG)


def test_a_full_disk_ends_the_run_cleanly_and_it_resumes_once_there_is_room(lab):
    require(os.geteuid() == 0, "root, to mount a small disk")
    lab.run_dir.mkdir()
    # The disk exists only in this process's mount namespace, so it cannot be left behind.
    script = f"mount -t tmpfs -o size=4m tmpfs {lab.run_dir} && echo ready && exec sleep 600"
    holder = lab.spawn("unshare", "--mount", "sh", "-c", script)
    holder.says("ready")
    inside = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
    disk = Path(f"/proc/{holder.pid}/root{lab.run_dir}")

    large = {"replay.capacity": 1_000_000}
    refused = lab.train("Counter", LONG, large, inside=inside).ends_with(2)
    assert "46,250,000 bytes of disk" in refused

    settings = {"algo.warmup_steps": 20_000, "replay.capacity": 20_000}
    broker = lab.broker("Counter", 20_000, settings, inside=inside)
    with Client(disk) as client:
        client.join()
    (disk / "ballast").write_bytes(bytes(4_050_000))
    actor = lab.member("actor", inside=inside)
    for process in (broker, actor):
        output = process.ends_with(1)
        assert "No space left on device" in output
        assert "Traceback" not in output
    stored = len(read_replay(disk)["reward"])
    assert 0 < stored < 20_000

    # Only what is still to be written counts, and not the whole capacity.
    steps, settings = stored + 2_000, settings | large
    refused = lab.train("Counter", steps, settings, command="broker", inside=inside).ends_with(2)
    wanted = int(re.search(r"Free ([\d,]+) more bytes", refused)[1].replace(",", ""))
    assert wanted < 1_000_000
    os.truncate(disk / "ballast", 4_050_000 - wanted - 4096)  # space is freed in whole pages
    broker = lab.broker("Counter", steps, settings, inside=inside)
    assert f"at {stored} of {steps} steps" in broker.output
    with Client(disk) as client:
        client.join()
        assert all(push(client, sequence) == wire.Done() for sequence in range(1, 201))
    assert len(read_replay(disk)["reward"]) == steps


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_broker_and_leaves_its_members_waiting_for_the_next(lab, number):
    broker = lab.broker("Counter", LONG)
    actor = lab.member("actor")
    lab.when(lambda status: status.env_steps > 0)
    broker.send_signal(number)
    broker.ends_with(0)
    assert lab.status().state == "stopped"
    lab.broker("Counter", LONG)
    assert lab.pid("actor-0") == actor.pid
