"""A batch: the environments that one simulator process steps together."""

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
    agents_per_env: int

    def reset(self, seed: int | None, stage_weights: StageWeights) -> list[Event]: ...

    def restart(self, env_indices: Sequence[int], stage_weights: StageWeights) -> list[Event]:
        """Reset these environments, or all of them if they cannot be reset separately."""

    def step(self, moves: Sequence[Move], stage_weights: StageWeights) -> list[Event]: ...

    def render(self, env_indices: Sequence[int]) -> Frames: ...

    def close(self) -> None: ...


def arguments_by_stage(config: Config) -> list[dict[str, Any]]:
    stages = config.curriculum.stages
    return [config.env.kwargs | stage.kwargs for stage in stages] or [config.env.kwargs]


def draw_stage(stage_weights: StageWeights, stages: int, random: np.random.Generator) -> int:
    """The weights may be for another curriculum, if the broker has just restarted with one."""
    shares = np.array(stage_weights.shares[:stages])
    return int(random.choice(len(shares), p=shares / shares.sum())) if shares.any() else 0
