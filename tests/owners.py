"""Environments that own something, or lean on what their process shares."""

import itertools
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

AT_IMPORT = np.random.random()


class Plain(gymnasium.Env):
    """Observes its age. Every reward is 1."""

    observation_space = spaces.Box(0, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float32)
    length = 3

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        return self.observe(), 1.0, False, self.age == self.length, {}

    def observe(self):
        return np.array([self.age], self.observation_space.dtype)


def note(what):
    with Path("diary").open("a") as diary:
        diary.write(f"{what}\n")


def diary(folder):
    path = folder / "diary"
    return path.read_text().split() if path.exists() else []


class Arm(Plain):
    """It notes what is done to it in the file `diary`, and its resets' first draws in `draws`."""

    length = 10

    def __init__(self, parking=0.0, fault=None):
        self._parking, self._fault = parking, fault
        note("open")

    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        note("reset")
        self._draw = self.np_random.random()
        return first

    def step(self, action):
        time.sleep(0.1 if Path("slowly").exists() else 0.001)
        if self._fault and not Path("struck").exists():
            Path("struck").touch()
            if self._fault == "hang":
                time.sleep(3_600)
            raise OSError("the arm has jammed")
        return *super().step(action)[:4], {"draw": self._draw}

    def close(self):
        note("parking")
        time.sleep(self._parking)
        note("parked")


class Untidy(Arm):
    """It leaves a thread that Python would wait for, and its close() raises."""

    def __init__(self):
        super().__init__()
        threading.Thread(target=time.sleep, args=[3_600]).start()

    def close(self):
        super().close()
        raise OSError("the port was closed already")


class Launching(Plain):
    """It starts a daemon, which has its own session, no parent and no variables."""

    def __init__(self):
        script = "sleep 3600 >/dev/null 2>&1 & echo $!"
        marked = subprocess.check_output(script, shell=True, start_new_session=True)
        bare = subprocess.check_output(script, shell=True, start_new_session=True, env={})
        note(f"{os.getpid()} {int(marked)} {int(bare)}")


class Numbered(Plain):
    def __init__(self, worker_id=-1):
        self._number = worker_id

    def observe(self):
        return np.array([self._number], float)


def numbered_vector(num_envs, worker_id):
    makers = [lambda n=n: Numbered(worker_id + n) for n in range(num_envs)]
    return gymnasium.vector.SyncVectorEnv(makers)


class SingleLicence(Plain):
    """Only a simulator that works for an actor gets it."""

    def __init__(self):
        if os.nice(0) > int(os.environ["NICENESS"]):
            raise OSError("the licence is in use")


class Dice(Plain):
    observation_space = spaces.Box(-np.inf, np.inf, (5,), np.float64)

    def __init__(self, uses_torch=False):
        self._uses_torch, self._at_init = uses_torch, random.random()

    def observe(self):
        assert self._uses_torch or "torch" not in sys.modules
        by_torch = __import__("torch").rand(1).item() if self._uses_torch else random.random()
        return np.array([AT_IMPORT, self._at_init, np.random.random(), random.random(), by_torch])


class Unreliable(Plain):
    """Its process fails at that step, counted over all episodes."""

    def __init__(self, at, how="raises"):
        self._steps, self._at, self._how = itertools.count(1), at, how

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if next(self._steps) == self._at:
            if self._how == "dies":
                os._exit(3)
            if self._how == "raises":
                raise KeyError("no such day")
            reward = np.nan
        return observation, reward, *rest


class ShapeShifter(Plain):
    """From that step on, its observations do not fit its space."""

    def __init__(self, at):
        self._calls, self._at = itertools.count(), at

    def observe(self):
        return np.zeros(2) if next(self._calls) >= self._at else super().observe()


def still(observation):
    return np.zeros(1, np.float32)


gymnasium.register("TestNumbered-v0", Numbered)
