import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from rollcast.shared.data.bundle import Bundle
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.protocol import codec, wire
from tests import samples

ARRAYS = arrays.arrays(
    st.sampled_from(list(codec.DTYPES.values())), arrays.array_shapes(min_dims=0, min_side=0)
)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text()


def nested(leaves):
    return st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
    )


def comparable(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: comparable(inner) for key, inner in value.items()}
    return list(map(comparable, value)) if isinstance(value, list) else repr(value)


@given(nested(SCALARS | ARRAYS | ARRAYS.map(lambda array: array.T)))
def test_any_value_survives_frames_and_joining(value):
    decoded = codec.decode(codec.split(b"".join(codec.with_lengths(codec.encode(value)))))
    assert comparable(decoded) == comparable(value)


MESSAGES = [
    wire.Hello(role="actor", session="s", host="h", pid=1, spec=samples.SPEC),
    wire.Push(chunk=samples.episode_chunk(1)),
    wire.Report(
        policy="default",
        part="policy",
        bundle=1,
        outcome=samples.outcome("policy", Bundle(number=1, first_batch=0, batches=8)),
    ),
]


@settings(max_examples=500)
@given(st.sampled_from(MESSAGES), st.data())
def test_a_damaged_message_is_read_or_refused_and_nothing_else(message, data):
    frames = [bytearray(frame) for frame in wire.encode(message, 7)]
    for _ in range(data.draw(st.integers(1, 3))):
        frame = data.draw(st.sampled_from(frames))
        start = data.draw(st.integers(0, len(frame)))
        frame[start : start + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    with contextlib.suppress(Malformed, UserError):
        assert isinstance(wire.decode(list(map(bytes, frames)))[1], wire.Message)


@settings(max_examples=300)
@given(st.lists(st.binary(), max_size=3) | nested(SCALARS).map(lambda v: [msgpack.packb(v)]))
def test_noise_is_refused(frames):
    with pytest.raises((Malformed, UserError)):
        wire.decode(frames)


def reference(*fields):
    return msgpack.packb(msgpack.ExtType(1, msgpack.packb(fields)))


@pytest.mark.parametrize(
    "frames",
    [
        [reference("object", [1], 1), bytes(8)],
        [reference("float32", [3], 1), bytes(8)],
        [reference("float32", [-1], 1), bytes(8)],
        [reference("float32", [2], 2), bytes(8)],
        [reference("uint8", [0, 2**63], 1), b""],
        [b"\x92" + 2 * reference("uint8", [8], 1), bytes(8)],
        [b"\xdd\x7f\xff\xff\xff"],
        [b"\x91" * 10_000],
        [bytes(codec.MAX_HEADER_BYTES + 1)],
        [b"\xc0"] * (codec.MAX_FRAMES + 1),
    ],
    ids=range(10),
)
def test_frames_past_a_limit_or_lying_about_their_arrays_are_refused(frames):
    with pytest.raises(Malformed):
        codec.decode(frames)


def test_a_newer_version_is_refused_by_name():
    with pytest.raises(UserError, match="wire message has format version 2"):
        wire.decode(codec.encode([2, "whatever that version holds"]))


@pytest.mark.parametrize("field", ["weights", "snapshot"])
def test_weights_that_are_not_finite_cannot_be_reported(field):
    outcome = {"updates": 1, "weights": {}, field: {"w": np.array([np.nan])}}
    body = {"policy": "a", "part": "critic", "bundle": 1, "outcome": outcome}
    with pytest.raises(Malformed, match=rf"{field}\.w.*NaN"):
        wire.decode(codec.encode([1, 1, "Report", body]))


SUBSCRIPTION = {"id": "actor-0.3", "detail": "large", "is_taken": False, "is_recording": False}
COMMAND = {"id": "actor-0.3", "verb": "restart_env", "fingers": {}, "is_wide": True}
EPISODE = {"policy": "a", "score": 2.0, "length": 1, "ending": "truncated", "figures": {"x": 1.0}}
EPISODE |= {"end_reason": "fuel"}


@pytest.mark.parametrize(
    ("tag", "body"),
    [
        ("Heartbeat", {"laps": {"ended": {}, "phase": "act", "elapsed": 1.0}, "places": [3]}),
        ("Pulse", {"state": "running", "wishes": [SUBSCRIPTION], "orders": [COMMAND]}),
        ("Watch", {"wishes": [SUBSCRIPTION]}),
        ("Command", {"order": COMMAND}),
        ("League", {"course": {"shares": [0.0, 1.0], "progress": 0.5}}),
        ("Scores", {"episodes": [EPISODE]}),
        ("FetchWeights", {"policy": "default", "half": "critic", "newer_than": 1}),
    ],
)
def test_a_field_with_another_name_in_the_code_keeps_its_name_on_the_wire(tag, body):
    _, message = wire.decode(codec.encode([wire.VERSION, 1, tag, body]))
    *_, sent = codec.decode(wire.encode(message))
    assert {name: sent[name] for name in body} == body
