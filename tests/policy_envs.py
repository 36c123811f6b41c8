"""Small environments that need action masks, compound actions, turns or memory."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit
from pettingzoo import AECEnv

from rollcast import UserError


def require(is_right, what):
    """A plain exception would pass for a crash, and the environment would be replaced."""
    if not is_right:
        raise UserError(f"The environment was given {what}.")


class Doors(gymnasium.Env):
    """Some doors are open, and the last of those pays. The last mask is all zero."""

    def __init__(self, style="observation", counts=(6,), open_doors=3, length=4, flaw=""):
        self.style, self.counts, self.open_doors = style, counts, open_doors
        self.length, self.flaw = length, flaw
        self.action_space = (
            spaces.MultiDiscrete(counts) if counts[1:] else spaces.Discrete(counts[0])
        )
        self.observation_space = spaces.Box(0, 1, (sum(counts),))
        if style == "observation":
            mask = spaces.Box(0, 1, (sum(counts),), np.int8)
            self.observation_space = spaces.Dict(doors=self.observation_space, action_mask=mask)
        if style == "method":
            self.action_masks = lambda: np.concatenate(self.masks).astype(bool)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._look()

    def step(self, action):
        chosen = list(zip(np.ravel(action), self.masks, strict=True))
        require(all(mask[door] for door, mask in chosen), f"the illegal action {action}")
        reward = np.mean([door == np.flatnonzero(mask)[-1] for door, mask in chosen])
        self.steps += 1
        observation, info = self._look()
        return observation, reward, self.steps == self.length, False, info

    def _look(self):
        self.masks = [
            (self.np_random.permutation(count) < self.open_doors).astype(np.int8)
            for count in self.counts
        ]
        doors = np.concatenate(self.masks).astype(np.float32)
        if self.steps == self.length or (self.flaw == "dead end" and self.steps == 2):
            self.masks[-1][:] = 0
        if self.flaw == "nan" and self.steps == 2:
            doors[0] = np.nan
        mask = np.concatenate(self.masks)
        mask = {"short": mask[1:], "logits": np.where(mask, 0, -1e9)}.get(self.flaw, mask)
        if self.style == "observation":
            return {"doors": doors, "action_mask": mask}, {}
        has_mask = self.style == "info" and not (self.flaw == "late" and not self.steps)
        return doors, {
            "action_mask": tuple(self.masks) if self.counts[1:] else mask
        } if has_mask else {}


def doors(**kwargs):
    return RecordEpisodeStatistics(TimeLimit(Doors(**kwargs), 50))


def vector_of_doors(mode, is_async=False, **kwargs):
    kind = AsyncVectorEnv if is_async else SyncVectorEnv
    vector = kind([lambda: doors(**kwargs)] * 3, autoreset_mode=mode)
    return gymnasium.wrappers.vector.ClipReward(vector, 0, 1)


def last_open_door(observation, action_mask):
    return np.flatnonzero(action_mask)[-1]


def first_door(observation):
    return 0


class Aim(gymnasium.Env):
    """Only the right weapon, at the right angle, scores. The third weapon is never loaded."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Dict(
        [
            ("weapon", spaces.Discrete(3, start=1)),
            ("aim", spaces.Tuple((spaces.Box(-90, 90, (1,)), spaces.Box(0, 3, (), np.int64)))),
        ]
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.target, {"action_mask": {"weapon": np.int8([1, 1, 0]), "aim": None}}

    def step(self, action):
        require(action in self.action_space and action["weapon"] != 3, action)
        right = aim_well(self.target)
        miss = abs(action["aim"][0] - right["aim"][0]).item() / 90
        return (
            self.target,
            (action["weapon"] == right["weapon"]) * max(0, 1 - miss),
            True,
            False,
            {},
        )


def aim_well(target):
    return {"weapon": 1 + int(target[0] > 0), "aim": (60 * target[1:], 2)}


class Echo(gymnasium.Env):
    """Takes any action of its space, and no other."""

    SPACES = {
        "numbers": spaces.Tuple((spaces.Box(2, 3, (2, 2)), spaces.Box(-5, 5, (1,), np.int16))),
        "one choice": spaces.Dict(only=spaces.Discrete(3, start=-1)),
        "choices": spaces.Dict(b=spaces.MultiBinary(2), a=spaces.MultiDiscrete([[2, 3], [4, 2]])),
        "hybrid": spaces.Dict(
            fire=spaces.MultiBinary(1),
            move=spaces.Tuple((spaces.Discrete(4), spaces.Dict(at=spaces.Box(0, 9, (2,), float)))),
        ),
    }
    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, kind):
        self.action_space = self.SPACES[kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 2).astype(np.float32), {}

    def step(self, action):
        require(action in self.action_space, action)
        return self.reset()[0], 1.0, self.np_random.random() < 0.2, False, {}


def vector_of_echoes(kind):
    return gymnasium.wrappers.vector.ClipReward(SyncVectorEnv([lambda: Echo(kind)] * 2), 0, 1)


class Corridor(gymnasium.Env):
    """A sign at the start says which way to turn at the end. Nothing else is ever shown."""

    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, length=4, is_box=False):
        self.length = length
        self.action_space = spaces.Box(0, 1, (1,)) if is_box else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.steps = self.np_random.integers(2), 0
        return np.float32([2 * self.sign - 1, 0]), {}

    def step(self, action):
        self.steps += 1
        is_over = self.steps == self.length
        reward = is_over * (1 - abs(np.ravel(action)[0] - self.sign))
        return np.float32([0, self.steps == self.length - 1]), reward, is_over, False, {}


class Lagging(gymnasium.Env):
    """Pays when a lever changes sides. A choice reaches it a step late, and nothing is shown."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        self.chosen = [1, 1]
        return np.float32([0]), {}

    def step(self, action):
        self.chosen.append(action)
        reward = float(self.chosen[-2] != self.chosen[-3])
        return np.float32([0]), reward, False, len(self.chosen) == 22, {}


class Reader:
    def act(self, observation):
        self.sign = int(observation[0] > 0) if observation[0] else self.sign
        return self.sign * int(observation[1])


class Nim(AECEnv):
    """Take one stick or two. Taking the last wins, and each move costs the other player 0.01."""

    metadata = {"render_modes": ["ansi"]}
    possible_agents = ["white", "black"]
    render_mode = None

    def __init__(self, sticks=7):
        self.start = sticks

    def observation_space(self, agent):
        return spaces.Discrete(self.start + 1)

    def action_space(self, agent):
        return spaces.Discrete(2, start=1)

    def observe(self, agent):
        return self.sticks

    def render(self):
        return "|" * self.sticks if self.render_mode == "ansi" else None

    def reset(self, seed=None, options=None):
        self.sticks, self.agents = self.start, list(self.possible_agents)
        self.rewards, self._cumulative_rewards = ({a: 0 for a in self.agents} for _ in range(2))  # noqa: C420
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self._hand_to("white")

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        require(action <= self.sticks, f"the illegal action {action}")
        other = "black" if agent == "white" else "white"
        self.sticks -= action
        self._cumulative_rewards[agent] = 0
        self.rewards = {agent: 0, other: -0.01} if self.sticks else {agent: 1, other: -1}
        self.terminations = dict.fromkeys(self.agents, not self.sticks)
        self._accumulate_rewards()
        return self._hand_to(other)

    def _hand_to(self, agent):
        self.agent_selection = agent
        legal = np.int8([self.sticks >= 1, self.sticks >= 2])
        self.infos = {each: {"action_mask": legal * (each == agent)} for each in self.agents}


def take_one(observation):
    return 1


class Overruled(gymnasium.Env):
    """A person takes every fourth step, and only they are rewarded."""

    observation_space = spaces.Box(0, 8, (1,), np.float32)
    action_space = spaces.Dict(tool=spaces.Discrete(3, start=1), force=spaces.Box(0, 10, (1,)))

    def __init__(self, tool=2):
        self._taken = {"tool": tool, "force": [7.5]}

    def reset(self, *, seed=None, options=None):
        self._step = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._step += 1
        info = {} if self._step % 4 else {"intervene_action": self._taken}
        if is_over := self._step == 8:
            info["end_reason"] = "=worn out"
        return np.float32([self._step]), float(self._step % 4 == 0), is_over, False, info


def overruled_vector(num_envs=1, mode="SameStep"):
    vector = SyncVectorEnv([Overruled] * num_envs, autoreset_mode=mode)
    return gymnasium.vector.VectorWrapper(vector)
