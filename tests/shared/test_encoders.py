"""Images, stacks of frames and sets of entities, from the space to the features."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rollcast.actors.policies.history import History
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.learners.augmentation import RandomShift
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.errors import UserError
from rollcast.shared.networks.encoders.building import build_encoder
from rollcast.shared.networks.encoders.images import Cnn, Foreground, as_planes
from tests.envs import Marked
from tests.lab import USERS_CODE
from tests.samples import POLICY_SPEC, scaled, stream


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def architecture(space, frames=1, **settings):
    spec = describe(space, Marked.action_space).model_copy(update={"frames": frames})
    return architecture_for(resolve({f"algo.{k}": v for k, v in settings.items()}).algo, spec)


@pytest.mark.parametrize(
    ("space", "encoder", "stacked"),
    [
        (image(84, 84), "composite", ["observation"]),
        (image(8, 8, 3), "flat", ["observation"]),
        (spaces.Box(0, 1, (40, 40)), "composite", ["observation"]),
        (spaces.Box(-np.inf, np.inf, (40, 40)), "flat", ["observation"]),
        (spaces.Tuple([image(3, 96, 64), spaces.Box(0, 1, (2,))]), "composite", ["observation[0]"]),
        (Marked.observation_space, "composite", []),
        (
            spaces.Dict(x=spaces.Box(0, 1, (5, 2)), x_mask=spaces.MultiBinary(4)),
            "flat",
            ["observation['x']"],
        ),
    ],
)
def test_the_encoder_and_what_is_stacked_follow_from_the_space(space, encoder, stacked):
    found = architecture(space, frames=2)
    assert (found.encoder, found.spec.stacked) == (encoder, stacked)


@pytest.mark.parametrize("shape", [(40, 36), (3, 40, 36), (40, 36, 3), (2, 40, 36, 1)])
def test_every_layout_becomes_planes_of_the_same_height_and_width(shape):
    leaf = architecture(image(*shape)).spec.observation
    planes = as_planes(torch.zeros(5, 4, *shape), leaf.is_channels_last)
    assert planes.shape == (5, 4 * leaf.size // (40 * 36), 40, 36)


@pytest.mark.parametrize("layers", [0, 2])
@given(st.permutations(range(5)), st.lists(st.booleans(), min_size=5, max_size=5))
def test_attention_ignores_the_order_of_slots_and_what_empty_ones_hold(layers, order, filled):
    torch.manual_seed(0)
    space = spaces.Dict(me=spaces.Box(0, 1, (2,)), **Marked.observation_space)
    encoder = build_encoder(architecture(space, attention_width=8, attention_layers=layers))
    scaled(encoder, centre=1.0, spread=2.0)

    def features(things, mask):
        arrays = {"me": torch.ones(2), "things": things, "things_mask": mask}
        return encoder({f"observation[{name!r}]": each[None] for name, each in arrays.items()})

    things, mask = torch.randn(5, 2), torch.tensor(filled, dtype=torch.int8)
    littered = torch.where(mask[:, None] > 0, things, torch.nan)
    torch.testing.assert_close(features(littered[order], mask[order]), features(things, mask))
    assert any(filled) != torch.equal(features(things + 1, mask), features(things, mask))


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=30))
def test_replay_builds_the_stacks_that_the_actor_saw(events):
    spec = POLICY_SPEC.model_copy(update={"frames": 3})
    actor, buffer, seen = History(spec), ReplayBuffer(spec, 100), []
    steps = {}
    for number, (slot, begins) in enumerate(events):
        if begins or slot not in steps:
            actor.reset(np.array([slot]))
            steps[slot] = (number, -1)
        episode, step = steps[slot] = steps[slot][0], steps[slot][1] + 1
        buffer.append(row := stream(episode, [step]))
        seen.append(actor.push(np.array([slot]), row["observation"])["observation"][0])
        assert seen[-1].tolist() == [[episode, max(0, step - back)] for back in (2, 1, 0)]
    rows = buffer.all_transitions()
    built = buffer.transitions(rows, gamma=1, n_step=1).next_observation["observation"]
    np.testing.assert_array_equal(built, np.array(seen)[rows])


def test_100000_transitions_of_four_frames_take_under_a_gigabyte():
    spec = architecture(image(84, 84), frames=4).spec
    rows = np.zeros(101, row_dtype(spec))  # an episode of 100 steps
    rows["step"] = range(101)
    buffer = ReplayBuffer(spec, 101)
    buffer.append(rows)
    stack = buffer.transitions(np.array([50]), gamma=1, n_step=1).observation["observation"]
    assert (stack.shape, stack.dtype) == ((1, 4, 84, 84), np.uint8)
    assert 1_000 * max(buffer.bytes, rows.nbytes) < 0.72e9


@pytest.mark.parametrize("shape", [(36, 36), (36, 36, 3)])
def test_a_random_shift_moves_each_sample_by_its_own_amount_in_all_its_frames(shape):
    torch.manual_seed(0)
    images = torch.zeros(300, 2, *shape, dtype=torch.uint8)
    images[:, :, 10, 20] = 255
    shifted = RandomShift(architecture(image(*shape), frames=2), SacSettings(random_shift=2))(
        {"observation": images}
    )["observation"]
    assert torch.equal(shifted[:, 0], shifted[:, 1])
    assert shifted.count_nonzero() == images.count_nonzero()
    places = {tuple(place) for place in shifted.nonzero()[:, 2:4].tolist()}
    assert places == {(y, x) for y in range(8, 13) for x in range(18, 23)}


def test_a_random_shift_repeats_the_edges():
    torch.manual_seed(0)
    picture = torch.randint(256, (36, 40, 3), dtype=torch.uint8)
    shift = RandomShift(architecture(image(36, 40, 3)), SacSettings(random_shift=1))
    padded = np.pad(picture, ((1, 1), (1, 1), (0, 0)), mode="edge")
    crops = {padded[y : y + 36, x : x + 40].tobytes() for y in range(3) for x in range(3)}
    shifted = shift({"observation": picture.expand(200, -1, -1, -1)})["observation"]
    assert {each.numpy().tobytes() for each in shifted} == crops


def test_the_nature_cnn_sees_what_moves_and_little_of_a_still_background():
    frames = torch.full((1, 2, 5, 2, 2), 0.5)  # height, width, frame and channel
    frames[0, 0, 0, 0, 1] = frames[0, 0, 1, 1, 1] = 1  # a ball in the second channel moves right
    seen = Foreground(frames=2, channels=2, width=frames.shape[2])(frames.flatten(3)).view_as(
        frames
    )
    assert seen[0, 0, :3, 0].tolist() == [[0, 2], [0, -2], [0, 0]]
    newest = [0.05, 0.005, 0.05, 0.505, 0.05, 0.005]
    assert seen[0, 0, :3, 1].flatten().tolist() == pytest.approx(newest, abs=1e-6)


def test_on_a_grey_background_the_nature_cnns_features_are_mostly_of_the_ball():
    torch.manual_seed(0)
    encoder = Cnn("observation", architecture(image(84, 84), frames=4, cnn="nature"))
    encoder.scaling.std.fill_(255)
    screens = torch.full((16, 4, 84, 84), 87, dtype=torch.uint8)
    for index in range(16):
        for frame in range(4):
            screens[index, frame, 10 + 4 * index : 12 + 4 * index, 30 + 2 * frame] = 236
    features = encoder(screens)
    assert features.std(dim=0).norm() > 0.3 * features.mean(dim=0).norm()


def test_an_encoder_that_does_not_fit_the_space_is_named():
    with pytest.raises(UserError, match=r"algo\.encoder: .*:encoder cannot be used \(TypeError"):
        build_encoder(architecture(image(4, 4), encoder=f"{USERS_CODE}:encoder"))
