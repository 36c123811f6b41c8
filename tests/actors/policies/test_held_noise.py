import itertools

import numpy as np
import pytest

from rollcast.actors.policies.held_noise import HeldNoise

SLOTS = np.arange(2)


def test_a_draw_is_held_for_k_steps_in_proportion_to_1_over_k_squared():
    noise = HeldNoise(2, 1, 3, np.random.default_rng(0))
    draws = np.array([noise.next(SLOTS)[:, 0] for _ in range(4_000)])
    lengths = [len(list(run)) for _, run in itertools.groupby(draws[:, 0])]
    shares = np.bincount(lengths)[1:] / len(lengths)
    assert shares == pytest.approx(np.array([36, 9, 4]) / 49, abs=0.02)
    assert draws.std() == pytest.approx(1, abs=0.05)
    assert (draws[:, 0] != draws[:, 1]).all()


def test_a_new_episode_gets_a_new_draw():
    noise, draws = HeldNoise(2, 1, 16, np.random.default_rng(0)), set()
    for _ in range(50):
        noise.reset(SLOTS)
        draws.add(noise.next(SLOTS)[0, 0])
    assert len(draws) == 50
