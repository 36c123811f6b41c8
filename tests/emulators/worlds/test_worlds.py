"""What holds for every world of several agents."""

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from rollcast.emulators.opening import open_batch
from rollcast.emulators.pool import Over, StepType, Timesteps
from rollcast.shared.config import layers
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights

pytestmark = [
    pytest.mark.parametrize("name", ["tanks", "hide-and-seek"]),
    pytest.mark.xdist_group("worlds"),  # so that each is compiled once
]


def make(name, **kwargs):
    return pettingzoo.make("parallel", f"rollcast/{name}-v0", **kwargs)


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_passes_pettingzoos_api_and_seed_tests(name):
    parallel_api_test(make(name), num_cycles=1_300)
    parallel_seed_test(lambda: make(name))


def test_it_renders_and_keeps_to_its_spaces(name):
    env = make(name, render_mode="rgb_array")
    observations, _ = env.reset(seed=1)
    assert all(env.observation_space(agent).contains(own) for agent, own in observations.items())
    assert env.state_space.contains(env.state())
    picture = env.render()
    assert (picture.shape, picture.dtype) == ((480, 480, 3), np.uint8)
    env.reset(seed=2)
    assert (env.render() != picture).any()


def test_a_batch_plays_the_same_game_as_the_environment(name):
    env, batch = make(name), open_batch(layers.resolve({"env.id": name}), 1)
    spec, random = next(iter(batch.spec.policies.values())), np.random.default_rng(0)
    codec, actions = ObservationCodec(spec.observation), ActionCodec(spec.action)
    agent_indices = {agent: env.world.agents.index(agent) for agent in env.possible_agents}
    # The batch draws a stage first.
    env.reset(seed=3)
    env._random = np.random.default_rng(3)
    env._random.choice(1, p=[1.0])
    env.reset()
    batch.reset(3, StageWeights())
    while env.agents:
        chosen, _ = actions.uniform(random, batch.agents_per_env)
        seen, rewards, *_ = env.step({agent: chosen[agent_indices[agent]] for agent in env.agents})
        events = batch.step([(np.arange(batch.agents_per_env), chosen)], StageWeights(progress=0))
        stepped = [
            e for e in events if isinstance(e, Timesteps) and e.step_types[0] != StepType.FIRST
        ]
        assert {
            slot: (own.observations[n].tobytes(), own.rewards[n])
            for own in stepped
            for n, slot in enumerate(own.slots)
        } == {agent_indices[a]: (codec.flatten(seen[a]).tobytes(), rewards[a]) for a in seen}
        assert (Over(env_index=0, is_whole=True) in events) == (not env.agents)


def test_an_unknown_argument_is_named(name):
    with pytest.raises(UserError, match=r"cannot take colour.*Its arguments are"):
        make(name, colour="red")
