"""Plays episodes for recording, and yields the rows of each complete one."""

from collections.abc import AsyncGenerator, Mapping

import numpy as np

from rollcast.actors.adder import Adder
from rollcast.actors.env_loop import EnvironmentLoop, OpponentFn
from rollcast.actors.evaluation import MAX_INTERRUPTIONS
from rollcast.actors.policies.base import Policy
from rollcast.emulators.pool import Pool
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.errors import RunFailed
from rollcast.shared.records import Array
from rollcast.shared.telemetry.stopwatch import Stopwatch


async def whole_episodes(
    pool: Pool, policies: Mapping[str, Policy], opponent_fn: OpponentFn, max_steps: int
) -> AsyncGenerator[Array, None]:
    """An episode is truncated at `max_steps`. One with a crash or a dropped step is left out."""
    adder = Adder(pool, "The recording")
    env_loop = EnvironmentLoop(pool, policies, adder, Stopwatch(), opponent_fn)
    policy, spec = pool.spec.only("Recording")
    dtype = row_dtype(spec)
    streams: dict[int, list[Array]] = {}
    gaps = 0  # since the last whole episode
    while len(streams) + gaps <= pool.size * MAX_INTERRUPTIONS:
        await env_loop.step()
        experience = adder.flush()
        if experience.dropped:  # the rest of that episode would pass for a whole one
            gaps += 1
            streams.clear()
            pool.reset()
            continue
        for row in experience.rows[policy].view(dtype).reshape(-1, 1):
            stream = row["stream"].item()
            streams[stream] = streams.pop(stream, [])  # so that abandoned ones come first
            streams[stream].append(row)
            if row["end"] or row["step"] >= max_steps:
                rows = np.concatenate(streams.pop(stream))
                if not row["end"]:
                    rows["end"][-1] = End.TRUNCATED
                    pool.reset()
                for abandoned in list(streams)[: -pool.size]:
                    del streams[abandoned]
                gaps = 0
                yield rows
    raise RunFailed(
        "The environment keeps failing, or giving NaN or infinity, before an episode ends, "
        "so none can be recorded."
    )
