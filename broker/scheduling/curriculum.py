"""Decides which stages are open, and how often each is played."""

from collections.abc import Mapping, Sequence

from rollcast.shared.config.teams import CurriculumSettings
from rollcast.shared.protocol.status import StageStatus

_LEAST_WEIGHT = 0.1  # a stage that is always won is still played, or its loss would go unseen


def standings(
    settings: CurriculumSettings, wins: Mapping[str, Sequence[bool]]
) -> list[StageStatus]:
    """`wins` says of each stage's games, oldest first, whether they were won."""
    stages, is_open = [], True
    for stage in settings.stages:
        recent = wins.get(stage.name, ())[-settings.games :]
        rate = sum(recent) / len(recent) if recent else None
        weight = is_open * (_LEAST_WEIGHT + 1 - (rate or 0))
        stages.append(StageStatus(name=stage.name, games=len(recent), win_rate=rate, share=weight))
        needed = settings.needed(stage)
        is_open &= not needed or (len(recent) == settings.games and (rate or 0) >= needed)
    total = sum(stage.share for stage in stages)
    return [stage.model_copy(update={"share": stage.share / total}) for stage in stages]
