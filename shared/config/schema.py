"""The config of a run: every key, its default and its line of help."""

from pathlib import PurePath
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from rollcast.shared import codec
from rollcast.shared.config.algorithms import AlgoSettings
from rollcast.shared.config.section import Real, Section, Whole
from rollcast.shared.errors import Malformed

MAX_ACTORS = 1024  # that a launcher starts


class EnvSettings(Section):
    model_config = ConfigDict(allow_inf_nan=True)  # some environments take infinite bounds

    id: str = Field(default="Pendulum-v1", min_length=1)
    """A Gymnasium id, `package.module:factory` or `path/to/file.py:factory`."""
    kwargs: dict[str, JsonValue] = {}
    """Keyword arguments for the environment: numbers, text, booleans, lists and tables."""
    step_timeout: Real = Field(default=30.0, gt=0, le=1e9)
    """Seconds that a step or a reset may take before the environment is replaced."""
    realtime: bool = False
    """The environment cannot wait, so actors are never held back for the learners."""

    @field_validator("kwargs", mode="before")
    @classmethod
    def _as_plain_data(cls, value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, dict):
            return {key: cls._as_plain_data(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return list(map(cls._as_plain_data, value))
        return str(value) if isinstance(value, PurePath) else value

    @field_validator("kwargs")
    @classmethod
    def _can_travel(cls, kwargs: dict[str, JsonValue]) -> dict[str, JsonValue]:
        try:
            codec.decode(codec.encode(kwargs))
        except (Malformed, OverflowError, TypeError, ValueError):
            raise ValueError(
                "Input should fit in a message: 4 MiB, lists of 65,536 and integers of 64 bits"
            ) from None
        return kwargs


class ReplaySettings(Section):
    capacity: Whole = Field(default=1_000_000, ge=2)
    """Rows that replay holds: one for each step, and one for each episode's first observation."""
    prioritized: bool = False
    """Sample transitions by the size of their TD error."""
    alpha: Real = Field(default=0.6, ge=0, le=1)
    """Exponent of the priorities; 0 is uniform."""
    beta: Real = Field(default=0.4, ge=0, le=1)
    """Exponent of the importance weights at the start; it rises to 1 over the run."""


class ActorSettings(Section):
    count: Whole = Field(default=2, ge=0, le=MAX_ACTORS)
    """Actors that `rollcast train` starts; more may join by hand."""
    envs: Whole = Field(default=1, ge=1, le=1 << 14)
    """Environments per actor, stepped as one batch."""


class EvalSettings(Section):
    interval: Whole = Field(default=2_500, ge=0)
    """Training steps between evaluations; 0 turns them off."""
    episodes: Whole = Field(default=10, ge=1, le=10_000)
    """Episodes in each evaluation."""
    max_episode_steps: Whole = Field(default=100_000, ge=1)
    """An evaluation episode is cut off after this many steps."""


class CheckpointSettings(Section):
    interval: Real = Field(default=30.0, gt=0)
    """Seconds between checkpoints."""
    keep: Whole = Field(default=3, ge=2)
    """Checkpoints kept, besides the best policy."""


class Config(Section):
    seed: Whole = Field(default=0, ge=0)
    """Every random stream of the run is derived from it."""
    steps: Whole = Field(default=20_000, ge=1)
    """Training steps in the whole run, over all actors."""
    env: EnvSettings = EnvSettings()
    algo: AlgoSettings = AlgoSettings()
    replay: ReplaySettings = ReplaySettings()
    actors: ActorSettings = ActorSettings()
    eval: EvalSettings = EvalSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        needs = {
            "algo.batch_size": self.algo.batch_size,
            "algo.warmup_steps": self.algo.warmup_steps,
            "algo.n_step": self.algo.n_step,
            "actors.envs": 2 * self.actors.envs,
        }
        for key, rows in needs.items():
            if self.replay.capacity < rows:
                raise ValueError(
                    f"replay.capacity is {self.replay.capacity}, but {key} needs {rows} rows. "
                    f"Raise replay.capacity or lower {key}."
                )
        if self.algo.tune_temperature and self.algo.temperature == 0:
            raise ValueError(
                "algo.temperature cannot be tuned from 0. "
                "Raise it, or set algo.tune_temperature = false."
            )
        return self
