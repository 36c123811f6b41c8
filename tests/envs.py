"""Environments whose right answers are known, and environments that misbehave."""

import copy
import ctypes
import os
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorWrapper


class Counter(gymnasium.Env):
    """Observes (episode, step), in one array that it reuses. Every reward is 1."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, length=5, terminates=False, seconds=0.0):
        self._length, self._terminates, self._seconds = length, terminates, seconds
        self._state = np.array([-1.0, 0.0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._state[:] = self._state[0] + 1, 0
        return self._state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        time.sleep(self._seconds)
        self._state[1] += 1
        over = np.bool_(self._state[1] >= self._length)
        terminated, truncated = over & self._terminates, over & (not self._terminates)
        return self._state, np.float32(1), terminated, truncated, {"steps": self._state[1]}


def counters(num_envs=1, mode="NextStep", opaque=True, **kwargs):
    """A vector whose episodes end at different times. If opaque, it can only be used whole."""

    def make(length):
        env = Counter(length, **kwargs)
        return gymnasium.wrappers.TransformObservation(env, np.copy, None) if opaque else env

    makers = [partial(make, 2 + n) for n in range(num_envs)]
    vector = SyncVectorEnv(makers, autoreset_mode=mode, copy=False)
    return VectorWrapper(vector) if opaque else vector


class OddInfo(Counter):
    def step(self, action):
        info = {
            "distance": np.float32(2.5),
            "won": np.bool_(True),
            "=sum": 3,
            "nested": {"lives": np.array([2])},
            "nan": float("nan"),
            "huge": 10**400,
            "text": "fine",
            "frame": np.zeros((4, 4)),
            "function": lambda: None,
            ("tuple", "key"): object(),
        }
        info["itself"] = {"deeper": {"still": info}}
        print("an environment's own chatter")
        return *super().step(action)[:4], info


class Flat(Counter):
    """Always looks the same, so only the discount can tell its last step from the others."""

    def reset(self, **kwargs):
        return super().reset(**kwargs)[0] * 0, {}

    def step(self, action):
        observation, *rest = super().step(action)
        return observation * 0, *rest


class FlatChoices(Flat):
    action_space = spaces.Discrete(2)


class Bandit(gymnasium.Env):
    """One step. The reward is minus the mean distance from the right action, in half-ranges."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._observation, self._right = self.draw(self.np_random)
        return self._observation, {}

    def step(self, action):
        space = self.action_space
        assert action.dtype == space.dtype
        assert space.contains(action)
        unit = 2 * (action - space.low) / (space.high - space.low) - 1
        return self._observation, -np.abs(unit - self._right).mean(), True, False, {}


class Copy(Bandit):
    """Copy an observation that is near 1000, into awkward bounds. The last action belongs at 0."""

    observation_space = spaces.Box(999, 1001, (1,), np.float64)
    action_space = spaces.Box(
        np.float32([10, -0.01, -100, -1]), np.float32([20, 0.01, 100, 0]), dtype=np.float32
    )

    def draw(self, random):
        value = random.uniform(-0.8, 0.8)
        return np.array([1000 + value]), np.array([value, -value, value, 1])


class EverySpace(Bandit):
    """Each action can be got right only from its own part of the observation."""

    observation_space = spaces.Dict(
        gear=spaces.Discrete(3, start=-1),
        pair=spaces.Tuple((spaces.MultiBinary((2, 2)), spaces.Box(-1, 1, (), np.float64))),
        grid=spaces.MultiDiscrete([[2, 3], [2, 2]], start=[[0, 5], [0, 0]]),
    )
    action_space = spaces.Box(-1, 1, (2, 2), np.float64)

    def draw(self, random):
        gear, cell = (int(value) for value in random.integers(-1, 2, 2))
        bit, real = int(random.integers(2)), random.uniform(-1, 1)
        parts = [
            ("gear", gear),
            ("pair", (np.int8([[0, 0], [bit, 0]]), np.array(real))),
            ("grid", np.array([[0, 6 + cell], [1, 0]])),
        ]
        shuffled = dict(parts[index] for index in random.permutation(3))
        return shuffled, 0.7 * np.array([[gear, cell], [2 * bit - 1, real]])


class Images(Bandit):
    """Each action follows the brightness of one image: channels first, last, or absent."""

    SHAPES = ((3, 4, 4), (4, 4, 3), (4, 4))
    observation_space = spaces.Tuple([spaces.Box(0, 255, shape, np.uint8) for shape in SHAPES])
    action_space = spaces.Box(-1, 1, (3,), np.float32)

    def draw(self, random):
        bright = random.integers(2, size=3)
        images = (np.full(s, 255 * b, np.uint8) for s, b in zip(self.SHAPES, bright, strict=True))
        return tuple(images), 1.4 * bright - 0.7


class Choices(gymnasium.Env):
    """One step, in which the observation is the right action. The reward is the share of it met."""

    SPACES = {
        "Discrete": spaces.Discrete(3, start=-1),
        "MultiDiscrete": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, 5], [-2, 0]]),
        "MultiBinary": spaces.MultiBinary((2, 2)),
    }

    def __init__(self, kind, seconds=0.0):
        self.observation_space = self.action_space = copy.deepcopy(self.SPACES[kind])
        self._seconds = seconds

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.action_space.seed(seed)
        self._right = self.action_space.sample()
        return self._right, {}

    def step(self, action):
        assert self.action_space.contains(action)
        assert (type(action), action.dtype) == (type(self._right), self._right.dtype)
        time.sleep(self._seconds)
        return self._right, np.mean(action == self._right), True, False, {}


class Recall(gymnasium.Env):
    """Two steps. Only the first image shows a cue, which the second action must repeat.

    A Box action has a second number, which must repeat the flag beside the image.
    """

    SHAPES = {"first": (3, 36, 36), "last": (36, 36, 3), "grey": (36, 36)}

    def __init__(self, layout, discrete=True):
        image = spaces.Box(0, 255, self.SHAPES[layout], np.uint8)
        self.observation_space = spaces.Dict(image=image, flag=spaces.Box(-1, 1, (1,)))
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-0.5, 1.5, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._cue, self._flag = self.np_random.integers(2, size=2)
        self._is_due = False
        return self._seen(255 * self._cue), {}

    def step(self, action):
        right = np.resize([self._cue, self._flag], np.shape(action))
        reward = self._is_due * (1 - np.abs(action - right).mean())
        was_due, self._is_due = self._is_due, True
        return self._seen(100), reward, was_due, False, {}

    def _seen(self, brightness):
        image = np.full(self.observation_space["image"].shape, brightness, np.uint8)
        return {"image": image, "flag": np.float32([2 * self._flag - 1])}


class Marked(Bandit):
    """Copy the value of the marked entity. Empty slots hold marked decoys, with wild values."""

    observation_space = spaces.Dict(
        things=spaces.Box(-np.inf, np.inf, (5, 2)), things_mask=spaces.MultiBinary(5)
    )
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def draw(self, random):
        filled = random.permutation(5)[: random.integers(2, 5)]
        things, mask = np.float32([[1e30, 1]] * 5), np.zeros(5, np.int8)
        things[filled] = [(random.choice([-0.7, 0.7]), slot == filled[0]) for slot in filled]
        mask[filled] = 1
        return {"things": things, "things_mask": mask}, things[filled[0], :1]


class Filmed(Counter):
    """Its picture, which has odd sides, gets brighter with each step."""

    metadata = {"render_fps": 12.5}

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self):
        assert self.render_mode == "rgb_array"
        return np.full((33, 47, 3), 50 * self._state[1], np.uint8)


class Faulty(Counter):
    """Fails on the third step of its second episode: only once if there is a `marker` file."""

    def __init__(self, fault, marker=None):
        super().__init__()
        self._fault, self._marker = fault, marker and Path(marker)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if tuple(observation) == (1, 3) and not (self._marker and self._marker.exists()):
            if self._marker:
                self._marker.touch()
            match self._fault:
                case "hang":
                    time.sleep(3600)
                case "raise":
                    raise RuntimeError("the emulator fell over")
                case "segfault":
                    ctypes.string_at(0)
                case "exit":
                    os._exit(3)
                case "observation":
                    observation = np.array([np.nan, 3])
                case "reward":
                    reward = np.inf
        return observation, reward, *rest


class Broken(Counter):
    def step(self, action):
        raise RuntimeError("the licence server is down")


class AlwaysNan(Counter):
    def step(self, action):
        return super().step(action)[0], np.nan, False, False, {}


class HugeReward(Counter):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 1e30, *rest


class OldReset(Counter):
    def reset(self, **kwargs):
        return super().reset(**kwargs)[0]


class OldSignature(Counter):
    def reset(self):
        return super().reset()[0]


class OldStep(Counter):
    def step(self, action):
        return self._state, 1.0, False, {}


def old_step_with_time_limit():
    return gymnasium.wrappers.TimeLimit(OldStep(), 10)


class WrongShape(Counter):
    observation_space = spaces.Box(0, 1, (3,))


class Painted(gymnasium.Env):
    """It never ends, and notes each picture that it draws in the file `rendered`."""

    metadata = {"render_modes": ["rgb_array"]}
    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, crashes=False):
        self._crashes = crashes

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.render_mode is None
        if Path("hang").exists():
            Path("hang").unlink()
            time.sleep(3_600)
        time.sleep(0.002)
        return np.zeros(1, np.float32), 1, False, False, {}

    def render(self):
        assert self.render_mode == "rgb_array"
        with Path("rendered").open("a") as file:
            file.write("x")
        if self._crashes:
            os.abort()
        return np.full((60, 100, 3), (0, 0, 255), np.uint8)


class PowerStation(gymnasium.Env):
    """One step. The right choice of four follows from a flag and a meter together."""

    PRICE = 3e7
    observation_space = spaces.Dict(
        alarm=spaces.Box(0, 1, (1,), np.uint8), meter=spaces.Box(0, 1e10, (1,), np.float64)
    )
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right = self.np_random.integers(4)
        alarm, load = divmod(self.right, 2)
        self.seen = {"alarm": np.uint8([alarm]), "meter": np.array([9e9 + 50.0 * load])}
        return self.seen, {}

    def step(self, action):
        return self.seen, self.PRICE * (action == self.right), True, False, {}


class Rising(Counter):
    """Each episode's return is 1 more than the last, until it has risen by 4."""

    def __init__(self, lowest):
        super().__init__()
        self._lowest, self._episodes = lowest, 0

    def step(self, action):
        observation, _, terminated, truncated, info = super().step(action)
        is_over = terminated or truncated
        reward = is_over * (self._lowest + min(4, self._episodes))
        self._episodes += is_over
        return observation, reward, terminated, truncated, info
