"""What is recorded of a run, and where it is kept."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, ValidationError

from benchmarks.learning.rows import Row
from rollcast.shared.storage.files import write_atomically

Program = Literal["rollcast", "sb3"]
PROGRAMS: tuple[Program, ...] = get_args(Program)


class RunFailed(Exception):
    """The suite goes on to the next run."""


@dataclass(frozen=True)
class Job:
    row: Row
    program: Program
    seed: int
    sets: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.row.name}, {' '.join([self.program, *self.sets])}, seed {self.seed}"


class Origin(BaseModel, frozen=True):
    """Runs are pooled only if this is the same for all of them."""

    version: str  # the last commit to change rollcast's source, or the peer's release
    task: str  # the row's definition at the time
    sets: tuple[str, ...]


class Point(NamedTuple):
    steps: int
    seconds: float
    mean_return: float


class Outcome(BaseModel, ser_json_inf_nan="constants"):
    curve: list[Point]  # the evaluations on the way
    final_return: float
    best_return: float | None  # of the policy with the best evaluation, scored afresh
    steps: int
    seconds: float
    resumed: bool = False
    diagnoses: list[str] = []  # the reasons for not learning that were named at any time
    threads: int | None = None  # of a peer


class Result(Outcome):
    row: str
    program: Program
    seed: int
    origin: Origin
    machine: str
    commit: str


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.picture = folder / "curves.png"

    def workspace(self, job: Job) -> Path:
        """For the run directory and its log."""
        return self.folder / "runs" / _name(job)

    def result(self, job: Job) -> Result | None:
        path = self._path(job)
        return _read(path) if path.exists() else None

    def results(self) -> list[Result]:
        return [_read(path) for path in sorted(self.folder.glob("results/*.json"))]

    def save(self, job: Job, result: Result) -> None:
        path = self._path(job)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f"{result.model_dump_json()}\n".encode())

    def _path(self, job: Job) -> Path:
        return self.folder / "results" / f"{_name(job)}.json"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _name(job: Job) -> str:
    sets = [digest(repr(job.sets))] if job.sets else []
    return ".".join([re.sub(r"[^\w-]", "-", job.row.name), job.program, *sets, f"seed{job.seed}"])


def _read(path: Path) -> Result:
    try:
        return Result.model_validate_json(path.read_bytes())
    except ValidationError:
        raise SystemExit(f"{path} is not a result. Delete it to repeat that run.") from None
