"""Times what `rollcast view` does for a shielded run, with the networks of `calf-point-mass`."""

import argparse
import re
import statistics
import subprocess
import time
from pathlib import Path

import msgpack
import numpy as np
import viser
import zstandard
from websockets.sync.client import connect

from benchmarks.harness import COMMAND, machine, scratch_run
from rollcast.shared.process.lifecycle import run_loop
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select
from rollcast.view.critic.axes import axes_of
from rollcast.view.critic.surface import Surface, ValueFunction
from rollcast.view.critic.swarm import Swarm
from rollcast.view.live_rollout import LiveRollout, pool_for

# The server draws only for a client that has told it of its camera.
CAMERA = {
    "type": "ViewerCameraMessage",
    "wxyz": [1, 0, 0, 0],
    "position": [0, 0, 5],
    "look_at": [0, 0, 0],
    "up_direction": [0, 1, 0],
    "fov": 1.0,
    "near": 0.01,
    "far": 100.0,
    "image_height": 800,
    "image_width": 1200,
}


def report(what: str, seconds: list[float]) -> None:
    median, slow = statistics.median(seconds), np.percentile(seconds, 95)
    print(f"{what}: {median * 1e3:.2f} ms; 95% are under {slow * 1e3:.2f} ms", flush=True)


async def time_the_parts(directory: RunDirectory) -> None:
    config, artefacts = directory.config(), select(directory, "latest").artefacts
    [(policy, artefact)] = artefacts.items()
    async with pool_for(config, 50) as pool:
        swarm = Swarm(pool, policy)
        live_rollout, steps = LiveRollout(pool, config, swarm), []
        for _ in range(2_100):
            started = time.perf_counter()
            await live_rollout.step(artefacts)
            steps.append(time.perf_counter() - started)
    report("A step of 50 agents, with the shield and the environment", steps[100:])

    axes, values, meshes = axes_of(swarm.spec, swarm.after), [], []
    for _ in range(300):
        started = time.perf_counter()
        surface = Surface(ValueFunction(artefact).over(axes, swarm.after[:1], 31))
        values.append(time.perf_counter() - started)
        surface.as_glb()
        meshes.append(time.perf_counter() - started)
    report("A 31×31 surface, from new weights", values)
    report("The same, with its mesh encoded", meshes)


def moves_the_agents(packet: bytes) -> bool:
    length = int.from_bytes(packet[8:16], "little")
    messages = msgpack.unpackb(zstandard.decompress(packet[16 : 16 + length]))["messages"]
    return any(each.get("name") == "/agents" for each in messages)


def count_updates(run: Path, seconds: float) -> None:
    command = [*COMMAND, "view", str(run), "--port=0", "--preset=medium"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as view:
        try:
            address = "ws" + re.findall(r"http(\S+)", view.stdout.readline())[0]
            protocol = f"viser-v{viser.__version__}"
            with connect(address, subprotocols=[protocol], max_size=None, proxy=None) as client:
                client.send(msgpack.packb(CAMERA))
                start, updates = time.monotonic() + 5, 0  # by then the trails are whole
                while time.monotonic() < start + seconds:
                    packet = client.recv()
                    updates += time.monotonic() >= start and moves_the_agents(packet)
        finally:
            view.terminate()
    print(f"Scene updates that reach a client, on the medium preset: {updates / seconds:.1f}/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="for which updates are counted")
    options = parser.parse_args()
    print(machine())
    with scratch_run() as run:
        run.train("calf-point-mass", settings={"eval.interval": 0}).wait()
        run_loop(time_the_parts(RunDirectory.existing(run.directory)))
        count_updates(run.directory, options.seconds)


if __name__ == "__main__":
    main()
