"""Windows of replay, for policies with memory."""

import numpy as np
import pytest
from gymnasium import spaces

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.samplers import uniform_rows
from rollcast.broker.replay.windows import WindowReader
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.rows import End, row_dtype

SPEC = describe(spaces.Box(0, 1e6, (2,)), spaces.Box(-1, 1, (1,)))
BURN_IN = 5


def filled(seed, capacity):
    """Three streams at a time, of any length, with gaps. An observation is its stretch and step."""
    random, rows = np.random.default_rng(seed), np.zeros(400, row_dtype(SPEC, ["log_pi"]))
    playing, names = [[0, 0, 0], [1, 1, 0], [2, 2, 0]], iter(range(3, 1_000))
    for row in rows:
        own = playing[random.integers(3)]
        if own[2] and random.random() < 0.02:  # a step is lost
            own[1:] = next(names), own[2] + 1
        row["stream"], row["step"], row["observation"]["observation"] = own[0], own[2], own[1:]
        row["action"], own[2] = own[2] / 1_000, own[2] + 1
        if row["step"] and random.random() < 0.07:
            row["end"], name = End.TERMINATED, next(names)
            own[:] = name, name, 0
    buffer = ReplayBuffer(SPEC, capacity, extras=["log_pi"])
    buffer.append(rows)
    return buffer, WindowReader(buffer, SPEC, BURN_IN), random


def require_unbroken(windows):
    assert (windows[..., 0] == windows[..., :1, 0]).all()
    rises = np.diff(windows[..., 1])
    assert set(rises.ravel()) <= {0, 1}
    assert (np.diff(rises) <= 0).all()  # it repeats only at its end


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("capacity", [150, 400])
@pytest.mark.parametrize("n_step", [1, 3, 50])
def test_no_window_crosses_an_ending_or_a_gap_and_each_sample_is_in_its_place(
    seed, capacity, n_step
):
    buffer, reader, random = filled(seed, capacity)
    rows = reader.sequences_around(uniform_rows(buffer, (2, 30), random), random)
    assert buffer.is_transition(rows).all()
    found = reader.transitions(rows, gamma=0.9, n_step=n_step)
    plain = buffer.transitions(rows, gamma=0.9, n_step=n_step)
    np.testing.assert_array_equal(found.action, plain.action.reshape(2, -1, 1))
    for which in ("observation", "next_observation"):
        windows = getattr(found, which)
        require_unbroken(seen := windows["observation"])
        at_samples = np.take_along_axis(seen, windows["position"][..., None], axis=2)
        np.testing.assert_array_equal(at_samples, getattr(plain, which)["observation"])
        np.testing.assert_allclose(windows["previous_action"][..., 0], seen[..., 1] / 1_000)
        assert windows["position"][..., 0].max() == BURN_IN


def test_every_step_is_trained_on_as_often_however_short_its_sequence():
    buffer, reader, random = filled(0, 300)
    transitions = buffer.all_transitions()
    rows = reader.sequences_around(transitions.repeat(200), random)
    counts = np.bincount(rows.ravel())[transitions]
    np.testing.assert_allclose(counts, 200 * 8, rtol=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_rollout_comes_with_the_steps_before_it(seed):
    buffer, reader, _ = filled(seed, 400)
    rows = buffer.all_transitions()[200:300]
    found, plain = reader.rollout(rows, gamma=0.9), buffer.sequences(rows, gamma=0.9)
    seen, own = found.observation["observation"], plain.observation["observation"]
    require_unbroken(windows := seen[found.windows.observations])
    np.testing.assert_array_equal(windows[found.windows.window, found.windows.step], own)
    np.testing.assert_array_equal(seen[found.before], own[plain.before])
    assert len(seen) > len(own)
