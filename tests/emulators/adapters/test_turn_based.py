"""Seats and their sides, and OpenSpiel's games against OpenSpiel's own returns."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.utils import OrderEnforcingWrapper
from shimmy.openspiel_compatibility import OpenSpielCompatibilityV0

from rollcast import UserError
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.emulators.adapters.pettingzoo_aec import TurnBased
from rollcast.emulators.adapters.policy_mapping import seats_of
from rollcast.shared.config.layers import resolve

SMALL, LARGE = (describe(spaces.Discrete(2), spaces.Discrete(count)) for count in (2, 3))


def test_no_side_with_several_seats_has_the_name_of_one():
    agents = {"p_0": SMALL, "p_1": SMALL, "p_2": LARGE}
    assert seats_of(agents, resolve()) == {"p_0": "like_p_0", "p_1": "like_p_0", "p_2": "p_2"}
    with pytest.raises(UserError, match="another player's id"):
        seats_of(agents, resolve({"policies.p_0.agents": ["p_0", "p_1"]}))


def played(game, seed):
    random, totals, moves = np.random.default_rng(seed), dict.fromkeys(game.possible_agents, 0), []
    _, infos = game.reset(seed=seed)
    while game.agents:
        agent = game.agent_selection
        moves.append(random.choice(np.flatnonzero(infos[agent]["action_mask"])))
        _, rewards, _, truncations, infos = game.step({agent: moves[-1]})
        assert not any(truncations.values())
        totals |= {name: totals[name] + reward for name, reward in rewards.items()}
    return list(totals.values()), game.unwrapped.game_state


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("tic_tac_toe", None),
        ("kuhn_poker", {"players": 3}),
        ("matrix_pd", None),
        ("laser_tag", {"horizon": 200}),
        ("goofspiel", None),
    ],
)
def test_an_openspiel_game_is_played_to_its_end_and_pays_its_returns(name, parameters):
    game = TurnBased(OrderEnforcingWrapper(OpenSpielCompatibilityV0(None, name, config=parameters)))
    for seed in range(3):
        totals, state = played(game, seed)
        assert state.is_terminal()
        assert totals == pytest.approx(state.returns())
        assert played(game, seed)[1].history() == state.history()
