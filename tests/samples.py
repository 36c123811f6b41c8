"""Small specs, rows and reports for tests to build on."""

import numpy as np

from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.data.bundle import Outcome
from rollcast.shared.data.rows import Chunk, End, row_dtype
from rollcast.shared.data.scaling import Scale
from rollcast.shared.data.spaces import Leaf
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.networks.standardised import scaling_layers

# The spaces of tests/envs.py's Counter.
POLICY_SPEC = PolicySpec(
    observation=Leaf(kind="Box", shape=(2,), dtype="float64"),
    action=Leaf(kind="Box", shape=(1,), dtype="float32", low=(-1,), high=(1,)),
)
SPEC = Spec(policies={"default": POLICY_SPEC})
ARCHITECTURE = Architecture(
    spec=POLICY_SPEC, hidden=(8,), log_std_bounds=(-20, 2), normalize_observations=False
)


def scaled(network, centre=0.0, spread=1.0):
    """A new network ignores its inputs until it has scales."""
    for layer in scaling_layers(network):
        layer.adopt(Scale(centre=np.array([centre]), spread=np.array([spread])))
    return network


def stream(number, steps, end=End.NO, rewards=1.0, version=None):
    """The rows for `steps` of one stream. Each observation is (stream, step)."""
    rows = np.zeros(
        len(steps), row_dtype(POLICY_SPEC, () if version is None else ("log_pi", "version"))
    )
    if version:
        rows["version"] = version
    rows["stream"], rows["step"], rows["reward"] = number, steps, rewards
    rows["observation"]["observation"] = np.stack([rows["stream"], rows["step"]], axis=1)
    rows["end"][-1:] = end
    return rows


def chunk(sequence, rows, **fields):
    steps = int(np.count_nonzero(rows["step"]))
    fields = {"steps": steps, "rows": {"default": rows.view(np.uint8)}} | fields
    return Chunk(sequence=sequence, **fields)


def episode_chunk(sequence, steps=10, **fields):
    return chunk(sequence, stream(sequence, range(steps + 1), End.TRUNCATED), **fields)


def outcome(part, bundle):
    """A report whose tensors hold the bundle's number."""
    tensors = {"weight": np.full(3, bundle.number, np.float32)}
    artefact = Artefact(version=bundle.number, architecture=ARCHITECTURE, tensors=tensors)
    return Outcome(
        updates=bundle.batches,
        weights=tensors,
        artefact=artefact if part == "policy" else None,
        snapshot=tensors if bundle.wants_snapshot else None,
    )
