"""A bundle holds each frame once, and a learner builds the very stacks that replay would."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from rollcast.broker.replay.batches import BatchReader
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.demos import joined
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.learners.batches import BatchLoader
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.data.rows import row_dtype

SEEN = spaces.Dict(screen=spaces.Box(0, 255, (36, 36), np.uint8), speed=spaces.Box(0, 255, (2,)))
SPEC = describe(SEEN, spaces.Discrete(2)).model_copy(update={"frames": 4})
[SCREEN] = SPEC.images
EXTRAS = ("log_pi", "version")


def reader_of(seed, config):
    """Two interleaved streams, of which the oldest rows have been overwritten."""
    rows = np.zeros(40, row_dtype(SPEC, EXTRAS))
    rows["step"], rows["stream"] = np.divmod(np.arange(40), 2)
    for name in SPEC.leaves:
        column = rows["observation"][name]
        column[...] = np.random.default_rng(seed).integers(256, size=column.shape)
    buffer = ReplayBuffer(SPEC, 30, extras=EXTRAS)
    buffer.append(rows)
    return BatchReader(buffer, SPEC, config.algo)


def loader_for(config):
    return BatchLoader(config, architecture_for(config.algo, SPEC), torch.device("cpu"))


def assert_same(loaded, expected):
    assert loaded.keys() == expected.keys()
    for name, tensor in loaded.items():
        np.testing.assert_array_equal(tensor, expected[name])


@pytest.mark.parametrize(("n_step", "frames"), [(1, 5), (3, 7)])
def test_a_transition_sends_the_frames_that_its_two_stacks_share_once(n_step, frames):
    reader = reader_of(0, resolve({"algo.name": "dqn"}))
    assert len(reader.transitions(np.array([[[30], [30]]]), n_step).frames[SCREEN]) == frames


def test_batches_with_demonstrations_have_the_stacks_of_each_buffer():
    config = resolve({"algo.name": "dqn", "algo.random_shift": 0})
    readers, rows = [reader_of(seed, config) for seed in (0, 1)], np.array([[12, 25, 39]])
    transitions = joined(*(reader.transitions(rows[..., None], 3) for reader in readers))
    bundle = Bundle(number=1, first_batch=0, batches=1, transitions=transitions)
    [batch] = loader_for(config).batches(bundle, 1.0)
    for reader, own in zip(readers, (slice(3), slice(3, 6)), strict=True):
        whole = reader.buffer.transitions(rows[0], gamma=1, n_step=3)
        assert_same({name: each[own] for name, each in batch.o_t.items()}, whole.observation)
        assert_same({name: each[own] for name, each in batch.o_tp1.items()}, whole.next_observation)


def test_a_rollout_has_the_stacks_of_its_buffer():
    config = resolve({"algo.name": "ppo"})
    reader, rows = reader_of(0, config), np.arange(24, 40)
    sequences = reader.rollout(rows)
    assert len(sequences.frames[SCREEN]) == 2 * (8 + 4)
    bundle = Bundle(number=1, first_batch=0, batches=1, sequences=sequences)
    loaded = loader_for(config).rollout(bundle, 1.0).observations
    assert_same(loaded, reader.buffer.sequences(rows, gamma=1).observation)
