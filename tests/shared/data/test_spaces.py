import numpy as np
import pytest
from gymnasium import spaces

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.spaces import ObservationCodec, SpaceMismatch
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from tests.envs import EverySpace

UNIT = spaces.Box(-1, 1, (1,))


def test_an_observation_survives_flattening():
    space = EverySpace.observation_space
    codec = ObservationCodec(describe(space, UNIT).observation)
    observation = space.sample()
    back = codec.nest(codec.flatten(observation)[0])
    assert back["gear"] == observation["gear"]
    assert back["pair"][1] == observation["pair"][1]
    np.testing.assert_array_equal(back["pair"][0], observation["pair"][0], strict=True)
    np.testing.assert_array_equal(back["grid"], observation["grid"], strict=True)


def test_the_order_of_a_dicts_keys_never_matters():
    parts = [("b", UNIT), ("a", spaces.Discrete(3))]
    spec = describe(spaces.Dict(parts), UNIT)
    assert spec == describe(spaces.Dict(parts[::-1]), UNIT)
    codec = ObservationCodec(spec.observation)
    assert codec.flatten({"a": 2, "b": [0.5]}) == codec.flatten({"b": [0.5], "a": 2})


@pytest.mark.parametrize("observation", [1.0, np.zeros((3, 2)), np.zeros(6), None, "text"])
def test_an_observation_is_never_broadcast_or_transposed(observation):
    codec = ObservationCodec(describe(spaces.Box(0, 1, (2, 3)), UNIT).observation)
    with pytest.raises(SpaceMismatch, match=r"shape \(2, 3\)"):
        codec.flatten(observation)


BYTES = spaces.Box(0, 255, (2,), np.uint8)


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (BYTES, [0, 0.8], "[1] is 0.8, which its space cannot represent: a Box of uint8"),
        (BYTES, [300, 0], "[0] is 300"),
        (BYTES, [0, -1], "[1] is -1"),
        (BYTES, [0, np.nan], "[1] is nan"),
        (BYTES, ["1", "2"], "got str"),
        (spaces.Box(0, 9, (), np.int64), 2.0**63, "is 9.223372036854776e+18"),
        (spaces.Box(0, 9, (), np.uint64), -1, "is -1"),
        (spaces.Box(0, 1, (1,), bool), [2], "[0] is 2"),
        (spaces.Box(0, 1, (2,), np.float16), [np.inf, 70_000], "[1] is 70000.0"),
        (spaces.Box(0, 1, (1,), np.float16), [70_000], "[0] is 70000"),
        (UNIT, [-1e39], "[0] is -1e+39"),
        (UNIT, [1j], "got complex128"),
        (spaces.Discrete(2), 2, "is 2, which its space cannot represent: Discrete(2)"),
        (spaces.Discrete(2), 0.5, "is 0.5"),
        (spaces.Discrete(3, start=1), 0, "Discrete(3, start=1) holds whole numbers from 1 to 3"),
        (spaces.MultiDiscrete([[9, 2]], start=[[0, 5]]), [[7, 7]], "from 5 to 6 there"),
        (spaces.MultiBinary(2), np.int8([1, -1]), "[1] is -1"),
    ],
)
def test_a_value_that_its_space_cannot_represent_is_refused_by_name(space, value, message):
    codec = ObservationCodec(describe(spaces.Dict(part=space), UNIT).observation)
    for observation, batch in ((value, None), ([value] * 3, 3)):
        with pytest.raises(SpaceMismatch, match=r"^observation\['part'\]") as caught:
            codec.flatten({"part": observation}, batch)
        assert message in str(caught.value)


@pytest.mark.parametrize(
    ("space", "value"),
    [
        (BYTES, [255.0, 0.0]),
        (spaces.Box(0, 1, (1,), np.uint8), [7]),
        (spaces.Discrete(3, start=-1), -1.0),
        (spaces.MultiBinary(2), [True, False]),
        (spaces.Box(-1, 1, (4,)), [1.5, -1e30, np.inf, 1e-300]),
    ],
)
def test_whole_floats_and_values_beyond_a_boxs_bounds_are_kept(space, value):
    flat = ObservationCodec(describe(space, UNIT).observation).flatten(value)
    np.testing.assert_allclose(flat["observation"][0], value, rtol=1e-6, atol=1e-40)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(np.float32([10, -1]), np.float32([20, 0])),
        spaces.Box(-0.01, 0.01, (2, 3)),
        spaces.Box(-0.3, 0.1, (), np.float64),
        spaces.Box(-0.1, 0.7, (2,), np.float16),
        spaces.Box(-3, 5, (2,), np.int32),
        spaces.Box(np.float32([1, 2]), np.float32([1, 3])),
    ],
)
def test_every_action_is_in_its_space_and_reaches_both_bounds(space):
    codec = ActionCodec(describe(UNIT, space).action)
    unit = np.repeat([[-1], [1], [-7], [0.3], [np.nan], [np.inf]], codec.size, axis=1)
    actions = codec.from_network(unit)
    assert actions.dtype == space.dtype
    assert all(space.contains(np.asarray(action)) for action in actions)
    np.testing.assert_allclose(actions[:2], [space.low, space.high])
    np.testing.assert_allclose(codec.from_network(codec.to_network(actions)), actions, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_choices_count_from_their_start_and_stay_in_their_space(dtype):
    space = spaces.MultiDiscrete([3, 1, 2], np.int8, start=[-1, 5, 0])
    codec = ActionCodec(describe(UNIT, space).action)
    actions = codec.from_network(np.array([[0, 0, 0], [2, 0, 1], [300, 1, -1]], dtype))
    assert (actions.tolist(), actions.dtype) == ([[-1, 5, 0], [1, 5, 1], [1, 5, 0]], np.int8)
    indices = codec.to_network(actions)
    assert (indices.tolist(), indices.dtype) == ([[0, 0, 0], [2, 0, 1], [2, 0, 0]], np.int64)


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_unbounded_actions_are_refused_with_the_fix(bound):
    with pytest.raises(UserError, match="finite low and high"):
        describe(UNIT, spaces.Box(-bound, bound, (1,)))


def test_a_space_that_cannot_be_an_array_is_refused_by_name():
    with pytest.raises(UserError, match="Text"):
        describe(spaces.Dict(chat=spaces.Text(5)), UNIT)


@pytest.mark.parametrize(
    ("observation", "action", "difference"),
    [
        (spaces.Box(-1, 1, (2,)), UNIT, r"observation space has shape \(2,\), not \(1,\)"),
        (UNIT, spaces.Box(-1, 2, (1,)), "action space has high"),
        (spaces.Dict(a=UNIT), UNIT, r"observation\['a'\]"),
    ],
)
def test_another_spec_is_refused_by_field(observation, action, difference):
    ours = Spec(policies={"default": describe(UNIT, UNIT)})
    with pytest.raises(UserError, match=difference):
        ours.require_same(Spec(policies={"default": describe(observation, action)}))
