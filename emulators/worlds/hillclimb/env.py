"""The game as `rollcast/HillClimb-v0`: unthrottled, with the task of the `hillclimb` profile."""

import itertools
from typing import Any

import gymnasium

from rollcast.shared.android_profiles.files import SHIPPED, GameFiles
from rollcast.shared.data.rows import END_REASON
from rollcast.shared.errors import UserError, extra
from rollcast.shared.records import Array

with extra("android", "rollcast/HillClimb-v0"):
    from rollcast.emulators.android.game.signals import Reading
    from rollcast.emulators.android.game.task import Task, TaskState
    from rollcast.emulators.worlds.hillclimb import hud, scenery
    from rollcast.emulators.worlds.hillclimb.race import TICK, Race

Observation = dict[str, Array]

_PEDALS = (0, 1, -1)  # for the profile's actions
_END_REASONS: dict[object, str] = {"crashed": "crash", "out of fuel": "fuel"}


class HillClimb(gymnasium.Env[Any, Any]):
    """An action takes effect after a delay, as over adb. Each episode draws its own."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}

    def __init__(self, max_delay: float = 0.1, render_mode: str | None = None) -> None:
        if not 0 <= max_delay <= 10:
            raise UserError(f"env.kwargs.max_delay is 0 to 10 seconds, not {max_delay}.")
        self._task = Task(GameFiles.read(SHIPPED / "hillclimb"))
        self.observation_space = self._task.observation_space
        self.action_space = self._task.action_space
        self.render_mode = render_mode
        self._step_ticks = round(self._task.profile.play.period / TICK)
        self._delay_ticks = round(max_delay / TICK)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.race = Race(int(self.np_random.integers(2**63)))
        self._coming = [0] * int(self.np_random.integers(self._delay_ticks + 1))  # by tick
        self._pedal = 0
        self._task_state = TaskState(self._task, self._readings(), 0)
        return self._task_state.observe(scenery.draw(self.race)), self._task_state.info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        race, task_state = self.race, self._task_state
        self._coming += [_PEDALS[action]] * self._step_ticks
        for pedal, ticks in itertools.groupby(self._coming[: self._step_ticks]):
            race.advance(TICK * len(list(ticks)), pedal)
        self._pedal = _PEDALS[action]
        del self._coming[: self._step_ticks]

        frame = scenery.draw(race)  # the HUD is outside the play field
        if race.outcome == "crashed":
            reward = task_state.reward_on("driver_down")
        else:
            reward = task_state.advance(frame, self._readings(), race.seconds)
        terminated = bool(race.outcome) or task_state.is_terminated
        info: dict[str, Any] = task_state.info
        if reason := _END_REASONS.get(race.outcome, task_state.end_reason):
            info[END_REASON] = reason
        return task_state.observe(frame), reward, terminated, task_state.is_out_of_time, info

    def render(self) -> Any:
        return hud.draw(self.race, self._pedal)

    def _readings(self) -> dict[str, Reading]:
        return {"distance": Reading(int(self.race.distance), 1), "fuel": Reading(self.race.fuel, 1)}
