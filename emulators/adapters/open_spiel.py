"""OpenSpiel's games as PettingZoo AEC environments, with the spaces that Shimmy gives them.

It stands in for Shimmy 2.1's adapter, which truncates games that have chance nodes, and pays some
rewards more than once.
"""

from typing import Any

import numpy as np
import pyspiel
from gymnasium import spaces
from pettingzoo import AECEnv

from rollcast.shared.code.user_code import suggest
from rollcast.shared.data.spec import MASK
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array


class OpenSpielGame(AECEnv):  # type: ignore[misc]
    """Players who move at once are asked in turn, and none sees another's move."""

    metadata = {"render_modes": ["ansi"]}
    render_mode = None

    def __init__(self, name: str, parameters: dict[str, Any]) -> None:
        if name not in (known := pyspiel.registered_names()):
            advice = suggest(name, known) or "`pyspiel.registered_names()` lists them."
            raise UserError(f"env.id: OpenSpiel has no game {name!r:.80}. {advice}")
        self._game = game = pyspiel.load_game(name, parameters)
        kind = game.get_type()
        self._has_observations = kind.provides_observation_tensor
        has_tensors = self._has_observations or kind.provides_information_state_tensor
        if not has_tensors or kind.dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
            raise UserError(f"env.id: {name} has no tensor to observe, or is a mean-field game.")
        self._shape = tuple(
            game.observation_tensor_shape()
            if self._has_observations
            else game.information_state_tensor_shape()
        )
        self.possible_agents = [f"player_{player}" for player in range(game.num_players())]
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, self._shape, np.float64)

    def action_space(self, agent: str) -> spaces.Discrete[np.int64]:
        return spaces.Discrete(self._game.num_distinct_actions())

    def reset(self, seed: int | None = None, options: object = None) -> None:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.game_state, self.agents = self._game.new_initial_state(), list(self.possible_agents)
        self._returns = np.zeros(len(self.agents))
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.truncations = dict.fromkeys(self.agents, False)
        self._moves: dict[int, int] = {}  # so far, of those that are made at once
        self._go_on()

    def step(self, action: Any) -> None:
        state, agent = self.game_state, self.agent_selection
        if state.is_terminal():
            self._was_dead_step(action)
            return
        self._cumulative_rewards[agent] = 0.0
        self._moves[self.possible_agents.index(agent)] = int(action)
        if not self._to_move():
            moves, self._moves = self._moves, {}
            if state.is_simultaneous_node():
                players = range(len(self.agents))
                state.apply_actions([moves.get(each, pyspiel.INVALID_ACTION) for each in players])
            else:
                state.apply_action(int(action))
        self._go_on()

    def observe(self, agent: str) -> Array:
        state, player = self.game_state, self.possible_agents.index(agent)
        if state.is_terminal():  # where some games have nothing to show
            return np.zeros(self._shape)
        read = (
            state.observation_tensor if self._has_observations else state.information_state_tensor
        )
        return np.reshape(read(player), self._shape)

    def render(self) -> str:
        return str(self.game_state)

    def _to_move(self) -> list[int]:
        state = self.game_state
        players = (
            range(len(self.agents)) if state.is_simultaneous_node() else [state.current_player()]
        )
        return [each for each in players if each not in self._moves and state.legal_actions(each)]

    def _go_on(self) -> None:
        """Past any chance, to the next decision or to the end."""
        state = self.game_state
        while state.is_chance_node():
            outcomes, chances = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(self._random.choice(outcomes, p=np.divide(chances, sum(chances))))
        before, self._returns = self._returns, np.array(state.returns())
        self.rewards = dict(zip(self.agents, (self._returns - before).tolist(), strict=True))
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, state.is_terminal())
        player = 0 if state.is_terminal() else self._to_move()[0]
        self.agent_selection = self.agents[player]
        self.infos: dict[str, dict[str, Array]] = {agent: {} for agent in self.agents}
        if not state.is_terminal():
            self.infos[self.agent_selection][MASK] = np.array(
                state.legal_actions_mask(player), np.int8
            )
