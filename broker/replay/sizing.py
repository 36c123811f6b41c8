"""Refuses, at the start, a run that could never fit in memory or on disk, or in a message."""

import contextlib
import itertools
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

from rollcast.broker.storage import space
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol import codec
from rollcast.shared.storage.log_end import row_dtypes
from rollcast.shared.storage.run_directory import RunDirectory

_PRIORITY_BYTES = 9  # a leaf of the sum tree, and its share of the nodes above
_STEP_BYTES = 17  # besides the observation and the action
_RESERVED_LATER = 384 << 20  # by a broker: its threads' stacks and heaps, bundles and checkpoints


def batch_bytes(config: Config, spec: PolicySpec) -> int:
    """An upper bound on the smallest bundle: one batch from replay, or one rollout."""
    step = spec.input_bytes + spec.action.field.itemsize + _STEP_BYTES
    return 2 * _batch(config)[1] * config.algo.steps_per_sample * step


def _batch(config: Config) -> tuple[str, int]:
    if isinstance(config.algo, OffPolicySettings):
        return "algo.batch_size", config.algo.batch_size
    return "algo.rollout_steps", config.algo.rollout_steps


def require_room(config: Config, spec: Spec, directory: RunDirectory) -> None:
    row = sum(dtype.itemsize for dtype in row_dtypes(config, spec).values())
    priority = _PRIORITY_BYTES * len(spec.policies) if config.replay.prioritized else 0
    _require_memory(config.replay.capacity, row + priority)
    space.require_disk(directory, config, spec)
    for name, policy in spec.policies.items():
        _require_sendable(config.of(name), policy)


def _require_memory(capacity: int, row_bytes: int) -> None:
    limits = {"": min(memory_limits())} | dict(_room_under_ulimits())
    under, available = min(limits.items(), key=lambda limit: limit[1])
    if (needed := capacity * row_bytes) > available:
        rows = available // row_bytes
        ways = [f"lower replay.capacity to well under {rows:,}"] if rows else []
        ways += [f"raise {under}"] if under else []
        raise UserError(
            f"replay.capacity: {capacity:,} rows need {needed:,} bytes of memory "
            f"({needed / 1e9:.3g} GB), and there are {available:,}{under and f' under {under}'}. "
            f"{', or '.join(ways).capitalize()}."
        )


def _room_under_ulimits() -> Iterator[tuple[str, int]]:
    """These count all that a process has reserved, and replay reserves its whole capacity."""
    used = psutil.Process().memory_info()
    for name, kind, taken in (
        ("`ulimit -v`", resource.RLIMIT_AS, used.vms),
        ("`ulimit -d`", resource.RLIMIT_DATA, getattr(used, "data", 0)),  # only Linux reports it
    ):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield name, max(0, limit - taken - _RESERVED_LATER)


def _require_sendable(config: Config, policy: PolicySpec) -> None:
    # Other encoders make few features of many numbers.
    is_flat = architecture_for(config.algo, policy).encoder == "flat"
    features = sum(leaf.features for leaf in policy.seen.values()) if is_flat else 0
    widths = (features + policy.action.size, *config.algo.hidden, sum(policy.action.choices))
    twin_layer = 2 * 4 * max(a * b for a, b in itertools.pairwise(widths))
    for key, what, size in (
        (_batch(config)[0], "a batch", batch_bytes(config, policy)),
        ("algo.hidden", "one layer of the critics", twin_layer),
    ):
        if size > codec.MAX_FRAME_BYTES:
            raise UserError(
                f"{key}: {what} would take {size:,} bytes, and a message holds "
                f"{codec.MAX_FRAME_BYTES:,}. Lower {key}, or make the observation smaller."
            )


def memory_limits(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """The machine's memory, and the limit of each cgroup around this process."""
    yield psutil.virtual_memory().total
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            inside = root / controllers / folder.relative_to("/")
            for name in ("memory.max", "memory.limit_in_bytes"):  # versions 2 and 1
                with contextlib.suppress(OSError, ValueError):
                    yield int((inside / name).read_text())
