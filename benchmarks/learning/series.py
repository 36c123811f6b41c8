"""Pools the results that differ only in their seed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.learning.results import Origin, Program, Result, digest
from benchmarks.learning.rows import Row


@dataclass(frozen=True)
class Series:
    program: Program
    origin: Origin
    has_own_seeds: bool  # the row's, and not others that were tried while tuning
    results: list[Result]  # by seed

    @property
    def label(self) -> str:
        name = "SB3" if self.program == "sb3" else self.program
        words = [name, self.origin.version, *self.origin.sets]
        return " ".join(words) + ("" if self.has_own_seeds else ", other seeds")


def by_row(rows: Sequence[Row], results: Sequence[Result]) -> dict[Row, list[Series]]:
    """Rows with no results are left out."""
    return {row: found for row in rows if (found := _series_of(row, results))}


def labels(found: Sequence[Series]) -> list[str]:
    """Series that differ only in how the row was defined are told apart by a digest of that."""
    plain = [each.label for each in found]
    return [
        f"{each.label}, task {digest(each.origin.task)}" if plain.count(label) > 1 else label
        for each, label in zip(found, plain, strict=True)
    ]


def _series_of(row: Row, results: Sequence[Result]) -> list[Series]:
    pools: dict[tuple[Program, Origin, bool], list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda each: (each.program, each.origin.sets, each.seed)):
        owner = row if result.program == "rollcast" else row.peer_row or row
        if result.row == owner.name:
            pools[result.program, result.origin, result.seed < owner.seeds].append(result)
    return [Series(*key, pool) for key, pool in pools.items()]
