"""What a profile makes of frames and readings: observations, rewards and an episode's end."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from rollcast.emulators.android.game.profile import SIGNAL_SUFFIXES, Reward, Termination
from rollcast.emulators.android.game.profile_file import function_of, profile_of
from rollcast.emulators.android.game.signals import Reading, Tracker
from rollcast.emulators.android.vision.pictures import crop
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_LIMIT = 10.0  # of a scaled signal


class Task:
    def __init__(self, files: GameFiles, step_limit: float = math.inf) -> None:
        self.profile = profile = profile_of(files)
        self.max_steps = min(profile.play.max_steps, step_limit)
        self.functions = {
            term.function: function_of(files, term.function, "reward.function")
            for term in profile.reward
            if term.function
        }
        (width, height), seen = profile.observation.size, profile.observation
        shape = (height, width) if seen.grey else (height, width, 3)
        parts: dict[str, spaces.Space[Any]] = {"screen": spaces.Box(0, 255, shape, np.uint8)}
        if seen.signals:
            parts["signals"] = spaces.Box(-_LIMIT, _LIMIT, (len(seen.signals),), np.float32)
        self.observation_space = spaces.Dict(parts)
        self.action_space = spaces.Discrete(max(1, len(profile.actions)))


class TaskState:
    """One episode of a task: its signals, rewards and ending."""

    def __init__(self, task: Task, readings: Mapping[str, Reading], now: float) -> None:
        self._task, self._profile = task, task.profile
        play = task.profile.play
        self.trackers = {
            name: Tracker(readout, play.period, now)
            for name, readout in task.profile.readouts_on(play.screen).items()
        }
        self.steps = 0
        self._streaks = [0] * len(task.profile.termination)
        self._follow(readings, now)

    def advance(self, frame: Array, readings: Mapping[str, Reading], now: float) -> float:
        """Take in a step that ends on the play screen, and return its reward."""
        self.steps += 1
        self._follow(readings, now)
        self._streaks = [
            (streak + 1) * rule.holds(self.signals[rule.signal])
            if rule.signal in self._fresh
            else streak
            for streak, rule in zip(self._streaks, self._profile.termination, strict=True)
        ]
        return sum(term.weight * self._amount(term, frame) for term in self._profile.reward)

    def reward_on(self, screen: str) -> float:
        """For a step that ends on another screen."""
        return sum(term.weight for term in self._profile.reward if term.screen == screen)

    @property
    def is_terminated(self) -> bool:
        return self._termination is not None

    @property
    def end_reason(self) -> str | None:
        """Unless it ended on another screen."""
        if rule := self._termination:
            return rule.reason or rule.signal
        return "time" if self.is_out_of_time else None

    @property
    def _termination(self) -> Termination | None:
        rules = zip(self._streaks, self._profile.termination, strict=True)
        return next((rule for streak, rule in rules if streak >= rule.steps), None)

    @property
    def is_out_of_time(self) -> bool:
        return self.steps >= self._task.max_steps

    @property
    def info(self) -> dict[str, float]:
        return {name: self.signals[name] for name in self.trackers if name in self._known}

    def observe(self, frame: Array) -> dict[str, Array]:
        seen = self._profile.observation
        field = crop(frame, seen.region, self._profile.size) if seen.region else frame
        if seen.grey:
            field = cv2.cvtColor(field, cv2.COLOR_RGB2GRAY)
        # Averaging is several times quicker over whole pixels, so go by way of a multiple.
        nearly = cv2.resize(field, (4 * seen.size[0], 4 * seen.size[1]))
        observation = {"screen": cv2.resize(nearly, seen.size, interpolation=cv2.INTER_AREA)}
        if seen.signals:
            scaled = [self.signals[name] / unit for name, unit in seen.signals.items()]
            observation["signals"] = np.array(scaled).clip(-_LIMIT, _LIMIT).astype(np.float32)
        return observation

    def _follow(self, readings: Mapping[str, Reading], now: float) -> None:
        self.signals: dict[str, float] = {}
        self._known: set[str] = set()  # a readout that was never read must not count as 0
        self._fresh: set[str] = set()  # a held misreading must not count again
        for name, tracker in self.trackers.items():
            tracker.update(readings[name], now)
            names = [f"{name}{suffix}" for suffix in SIGNAL_SUFFIXES]
            self.signals.update(zip(names, tracker.signals(), strict=True))
            self._known.update(names if tracker.is_known else ())
            self._fresh.update(() if tracker.misses else names)

    def _amount(self, term: Reward, frame: Array) -> float:
        if term.function:
            return self._call(term.function, frame)
        if term.signal not in self._known:
            return 0.0
        value = self.signals[term.signal]
        if term.ramp:
            return min(1.0, max(0.0, (value - term.ramp[0]) / (term.ramp[1] - term.ramp[0])))
        return float(term.holds(value)) if term.is_bounded else value

    def _call(self, path: str, frame: Array) -> float:
        try:
            return float(self._task.functions[path](dict(self.signals), frame))
        except Exception as error:
            raise UserError(f"reward.function: {path} raised {error!r}.") from None
