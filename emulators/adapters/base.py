"""A batch: the games that one simulator process steps together."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from rollcast.emulators.pool import Event, Move
from rollcast.emulators.rendering import Frames
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.league import StageWeights


class EnvBatch(Protocol):
    spec: Spec
    size: int
    seats: int

    def reset(self, seed: int | None, course: StageWeights) -> list[Event]: ...

    def restart(self, places: Sequence[int], course: StageWeights) -> list[Event]:
        """New games there, and everywhere if the games cannot be told apart."""

    def step(self, moves: Sequence[Move], course: StageWeights) -> list[Event]: ...

    def render(self, places: Sequence[int]) -> Frames: ...

    def close(self) -> None: ...


def arguments_by_stage(config: Config) -> list[dict[str, Any]]:
    stages = config.curriculum.stages
    return [config.env.kwargs | stage.kwargs for stage in stages] or [config.env.kwargs]


def draw_stage(course: StageWeights, stages: int, random: np.random.Generator) -> int:
    """A course may be for another curriculum, if the broker has just come back with one."""
    shares = np.array(course.shares[:stages])
    return int(random.choice(len(shares), p=shares / shares.sum())) if shares.any() else 0
