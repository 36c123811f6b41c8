"""How many samples of 4×84×84 frames a broker serves, to a light learner on the real wire.

Replay holds 20,000 steps of noise, and has DQN's priorities and three-step returns. The learner
takes each bundle whole, and reports on it at once.
"""

import argparse
import asyncio
import itertools
import time

import gymnasium
import numpy as np

from benchmarks.harness import machine, scratch_run
from benchmarks.turns import in_turns
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.bundle import Bundle, Outcome
from rollcast.shared.data.rows import Chunk, row_dtype
from rollcast.shared.data.spec import DEFAULT_POLICY, Spec
from rollcast.shared.protocol import wire
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.transport.connection import Address
from rollcast.shared.transport.link import Link

POLICY = describe(
    gymnasium.spaces.Box(0, 255, (84, 84), np.uint8), gymnasium.spaces.Discrete(6)
).model_copy(update={"frames": 4})
STEPS, CHUNK_ROWS, UNTIMED_SECONDS = 20_000, 500, 1.0
SETTINGS = {
    "algo.name": "dqn",
    "algo.updates_per_step": 1_000,  # so that batches are always owed
    "env.frame_stack": 4,
    "replay.capacity": STEPS,
}
_WEIGHTS = {"weight": np.zeros(1, np.float32)}


async def fill(link: Link) -> None:
    await link.declare(Spec(policies={DEFAULT_POLICY: POLICY}))
    rows = np.zeros(CHUNK_ROWS, row_dtype(POLICY))
    pixels = rows["observation"]["observation"]
    pixels[...], rows["step"] = (
        np.random.default_rng(0).integers(256, size=pixels.shape),
        range(CHUNK_ROWS),
    )
    for sequence in range(1, STEPS // CHUNK_ROWS + 1):
        rows["stream"] = sequence
        data = {DEFAULT_POLICY: rows.view(np.uint8).copy()}
        await link.ask(
            wire.Push(chunk=Chunk(sequence=sequence, steps=CHUNK_ROWS - 1, rows=data)), wire.Done
        )


def outcome_of(bundle: Bundle, link: Link) -> Outcome:
    architecture = architecture_for(link.config.algo, POLICY)
    return Outcome(
        updates=bundle.batches,
        weights={},
        artefact=Artefact(version=bundle.number, architecture=architecture, tensors=_WEIGHTS),
        errors=None if bundle.importance is None else np.ones_like(bundle.importance),
        snapshot=_WEIGHTS if bundle.wants_snapshot else None,
    )


async def drain(link: Link, seconds: float) -> float:
    def fetch(number: int) -> asyncio.Task[wire.Delivery]:
        request = wire.FetchBundle(policy=DEFAULT_POLICY, number=number)
        return asyncio.create_task(link.ask(request, wire.Delivery))

    await link.ask(wire.AskStart(), wire.Start)
    samples, started, coming = 0, time.monotonic() + UNTIMED_SECONDS, fetch(1)
    for number in itertools.count(1):
        bundle, coming = (await coming).bundle, fetch(number + 1)
        outcome = outcome_of(bundle, link)
        report = wire.Report(policy=DEFAULT_POLICY, part="critic", bundle=number, outcome=outcome)
        await link.ask(report, wire.Done)
        if (elapsed := time.monotonic() - started) > seconds:
            break
        samples += (elapsed > 0) * bundle.batches * link.config.algo.batch_size
    coming.cancel()
    return samples / seconds


async def measure(address: Address, seconds: float) -> float:
    actor, learner, rates = Link(address, "actor"), Link(address, "critic"), []

    async def learn() -> None:
        rates.append(await drain(learner, seconds))

    await actor.serve(lambda: fill(actor), asyncio.Event())
    await learner.serve(learn, asyncio.Event())
    return rates[0]


def samples_a_second(batch_size: int, seconds: float) -> float:
    with scratch_run() as run:
        settings = SETTINGS | {"algo.batch_size": batch_size}
        flags = [f"--set={key}={value}" for key, value in settings.items()]
        run.start("broker", f"--run-dir={run.directory}", "--env=ALE/Pong-v5", *flags)
        run.when(lambda status: status.members != [])
        address = Address(RunDirectory(run.directory).live_broker().endpoint)
        return asyncio.run(measure(address, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()
    print(machine())
    contestants = {
        f"batches of {size}": lambda _, size=size: samples_a_second(size, options.seconds)
        for size in (32, 256)
    }
    in_turns(contestants, options.rounds, "samples/s")


if __name__ == "__main__":
    main()
