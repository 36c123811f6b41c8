"""What is where in a sweep's folder. The runs in it hold their own progress and scores."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from rollcast.shared.code import fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config import layers
from rollcast.shared.config.layers import Layer
from rollcast.shared.errors import UserError, require_known_format
from rollcast.shared.records import Record, first_problem
from rollcast.shared.storage import locks
from rollcast.shared.storage.files import write_atomically
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.sweep.axes import Axis
from rollcast.sweep.plan import Plan

FORMAT = 1


class Trial(Record):
    """One setting, which is run with each seed."""

    name: str
    settings: Layer
    is_pruned: bool = False


class SweepRecord(Record):
    """`sweep.json`."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: int = FORMAT
    base: Layer
    searched: dict[str, Axis] = {}  # a grid may gain and lose values, so it keeps none
    code: Fingerprint = {}
    trials: list[Trial] = []


class SweepDirectory:
    def __init__(self, plan: Plan) -> None:
        """Raises UserError if the folder holds anything but this sweep. Writes nothing."""
        self.path, self._plan = plan.folder, plan
        self.table, self.picture = self.path / "results.csv", self.path / "results.png"
        self.winner = self.path / "best.json"
        self._file, self._lock = self.path / "sweep.json", self.path / "sweep.lock"
        self._record = self._read()

    @property
    def trials(self) -> list[Trial]:
        return self._record.trials

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with self._writing():
                self.path.mkdir(parents=True, exist_ok=True)
                if not locks.take(stack.enter_context(self._lock.open("a"))):
                    raise UserError(f"Another sweep is running in {self.path}.")
            self._record = self._read()
            yield

    def take_code(self, code: Fingerprint) -> None:
        """Once a run has begun, refuse other code: the runs could not be ranked together."""
        changed = fingerprint.changes(self._record.code, code)
        if changed and any(self.path.glob("*/*/checkpoints/*.safetensors")):
            raise UserError(
                f"There is a change in {changed} since the sweep in {self.path} began. Undo it, "
                "or choose another --out."
            )
        self._record.code |= code

    def add(self, settings: Layer) -> Trial:
        """It is stored by the next `save`, which must come before it runs."""
        self.trials.append(Trial(name=f"trial-{len(self.trials):03}", settings=settings))
        return self.trials[-1]

    def save(self) -> None:
        self._write(self._file, f"{self._record.model_dump_json(indent=2)}\n".encode())

    def run_of(self, trial: Trial, seed: int) -> RunDirectory:
        return RunDirectory(self.path / trial.name / f"seed-{seed}")

    def config_of(self, trial: Trial) -> Path:
        """A file for `rollcast train`, written when it is first needed."""
        path = self.path / trial.name / "config.json"
        if not path.exists():
            self.write_config(trial, path)
        return path

    def write_config(self, trial: Trial, path: Path) -> None:
        changes = self._plan.request(trial.settings).changes
        given = {key: value for key, value in changes.items() if key != layers.DECLARATION}
        self._write(path, f"{json.dumps(given, indent=2)}\n".encode())

    def write_table(self, table: bytes) -> None:
        self._write(self.table, table)

    def _write(self, path: Path, data: bytes) -> None:
        with self._writing():
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, data, private="browser.token" in self._plan.base)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"--out: cannot write in {self.path}: {error.strerror}.") from None

    def _read(self) -> SweepRecord:
        plan = self._plan
        wanted = SweepRecord(base=plan.base, searched=plan.axes if plan.trials else {})
        if not self._file.exists():
            self._require_empty()
            return wanted
        try:
            found = SweepRecord.model_validate_json(self._file.read_bytes())
        except ValidationError as error:
            raise UserError(
                f"{self._file} is damaged ({first_problem(error)}). Restore it, or choose another "
                "--out. The runs beside it are whole."
            ) from None
        require_known_format(str(self._file), found.format, FORMAT)
        ours, theirs = (json.loads(each.model_dump_json()) for each in (wanted, found))
        for part, what in (("base", "other settings"), ("searched", "another search")):
            keys = ours[part].keys() | theirs[part].keys()
            if changed := sorted(k for k in keys if ours[part].get(k) != theirs[part].get(k)):
                raise UserError(
                    f"{self.path} holds a sweep with {what}: it differs in {', '.join(changed)}. "
                    "Give the command that began it, or choose another --out."
                )
        return found

    def _require_empty(self) -> None:
        if self.path.is_file() or any(
            each != self._lock and not each.name.startswith(".") for each in self.path.glob("*")
        ):
            raise UserError(f"--out: {self.path} holds other files. Choose a new or empty folder.")
