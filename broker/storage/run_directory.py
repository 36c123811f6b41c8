"""What is where in a run directory, and which broker has it."""

import contextlib
import json
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from rollcast.broker.storage import locks
from rollcast.broker.storage.checkpoints import Checkpoints
from rollcast.broker.storage.files import write_atomically
from rollcast.broker.storage.past import PastPolicies
from rollcast.broker.storage.store import read_ledger
from rollcast.shared.artefact import Artefact
from rollcast.shared.config import layers
from rollcast.shared.config.files import read_table
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import Malformed, UserError, require_known_format
from rollcast.shared.games.files import GameFiles
from rollcast.shared.records import Record
from rollcast.shared.spec import Spec
from rollcast.shared.status import Status
from rollcast.shared.stopwatch import Profile

FORMAT = 2
_LAUNCHER_LOCK = "launcher.lock"


class Identity(Record):
    format: int = FORMAT
    run_id: str
    spec: Spec | None = None


class LiveBroker(Record):
    """What the lock's holder writes in it."""

    endpoint: str | None = None  # until it has loaded the run
    keys: Path | None = None


class RunDirectory:
    """Nothing in it refers to its own path, so it can be moved or copied."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.replay = self.path / "replay"
        self.logs = self.path / "logs"
        self.episodes = self.path / "episodes.csv"
        self.evaluations = self.path / "evaluations.csv"
        self.metrics = self.path / "metrics.csv"
        self.tensorboard = self.path / "tensorboard"
        self.game = self.path / "game_profile"
        self.frames = self.path / "frames"
        self.demonstrations = self.path / "demos"
        self.curve = self.path / "learning_curve.png"
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self.past = PastPolicies(self.path / "checkpoints" / "past")
        self._identity = self.path / "run.json"
        self._config = self.path / "config.json"
        self._status = self.path / "status.json"
        self._profile = self.path / "profile.json"
        self._lock = self.path / "broker.lock"
        self._held: TextIO | None = None

    @classmethod
    def existing(cls, path: Path | str) -> "RunDirectory":
        directory = cls(path)
        if not directory.holds_run:
            raise UserError(f"{path} is not a run directory. Give the --run-dir of a run.")
        directory.identity()  # refuses a format that is too new
        return directory

    @property
    def holds_run(self) -> bool:
        try:
            return self._identity.is_file() and self._config.is_file()
        except OSError as error:
            raise UserError(f"Cannot look into {self.path}: {error.strerror}.") from None

    def identity(self) -> Identity:
        try:
            table: dict[str, Any] = json.loads(self._identity.read_bytes())
            require_known_format(str(self._identity), table["format"], FORMAT)
            return Identity.model_validate(table)
        except (OSError, KeyError, TypeError, ValueError, Malformed) as error:
            raise UserError(f"Cannot read {self._identity}: {error!s:.200}") from None

    def config(self) -> Config:
        table = read_table(self._config)
        if isinstance(algo := table.get("algo"), dict):
            algo.setdefault("encoder", "flat")  # format 1 had no other, and no key for it
        return layers.adopt(table, str(self._config))

    def artefacts(self, which: str) -> dict[str, Artefact]:
        """The latest policies, or those that evaluated best."""
        if which == "best":
            if best := self.checkpoints.best().policies:
                return {name: each.artefact for name, each in best.items()}
            raise UserError(
                f"{self.path} has no best policy, since none has been evaluated. "
                "Use the latest checkpoint."
            )
        if which != "latest":
            raise UserError(f"The checkpoint is 'latest' or 'best', not {which!r}.")
        if latest := self.checkpoints.latest():
            return {name: each.artefact for name, each in latest.policies.items()}
        if initial := self.checkpoints.initial():
            return initial
        raise UserError(f"{self.path} has no checkpoint yet. Let it train past the warm-up.")

    def config_under(self, changes: layers.Layer) -> Config:
        """The stored config, if there is one, with `changes` on top."""
        if not self.holds_run:
            return layers.resolve(changes)
        self.identity()
        stored = self.config()
        base = layers.beneath(stored, changes, has_networks=bool(self.checkpoints.initial()))
        config = layers.resolve(base, changes)
        if self.has_begun():
            layers.require_resumable(stored, config)
        return config

    def identity_under(self, config: Config, spec: Spec | None) -> Identity:
        """Until a run has begun, its environment may still be exchanged for another."""
        identity = self.identity() if self.holds_run else Identity(run_id=secrets.token_hex(8))
        if identity.spec and self.has_begun():
            identity.spec.require_same(spec or identity.spec)
        elif spec or (identity.spec and _spec_terms(self.config()) != _spec_terms(config)):
            identity.spec = spec
        return identity

    def commit(self, config: Config, identity: Identity) -> None:
        """Store what the run now is. The caller holds the lock."""
        for folder in (self.replay, self.logs, self.checkpoints.best_path.parent):
            folder.mkdir(exist_ok=True)
        identity.format = FORMAT
        write_atomically(self._identity, _json(identity.model_dump_json(indent=2)))
        write_atomically(self._config, _json(config.model_dump_json(indent=2)))

    def keep_game(self, profile: GameFiles) -> None:
        """A copy of the profile, so that the run can do without the original."""
        if Path(profile.folder) != self.game.absolute():
            draft = self.game.with_suffix(".part")
            shutil.rmtree(draft, ignore_errors=True)
            profile.write(draft)
            shutil.rmtree(self.game, ignore_errors=True)
            draft.rename(self.game)

    def stamp(self) -> tuple[object, ...]:
        """It changes whenever the config, the status or the log does."""
        stamps = []
        for path in (self._config, self._status, *sorted(self.replay.glob("*.log"))[-1:]):
            with contextlib.suppress(FileNotFoundError):
                stat = path.stat()
                stamps.append((path.name, stat.st_mtime_ns, stat.st_size))
        return tuple(stamps)

    def last_status(self) -> Status | None:
        """As the broker last wrote it, which may be a little before it ended."""
        try:
            return Status.model_validate_json(self._status.read_bytes())
        except (OSError, ValidationError):
            return None

    def write_status(self, status: Status) -> None:
        write_atomically(self._status, _json(status.model_dump_json(indent=2)), durable=False)

    def last_profile(self) -> Profile:
        try:
            return Profile.model_validate_json(self._profile.read_bytes())
        except (OSError, ValidationError):
            return Profile()

    def write_profile(self, profile: Profile) -> None:
        write_atomically(self._profile, _json(profile.model_dump_json()), durable=False)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """A broker's claim."""
        with self._open_lock() as file:
            self._acquire(file)
            file.truncate(0)
            self._held = file
            yield

    @contextlib.contextmanager
    def supervised(self) -> Iterator[None]:
        """A launcher's claim, which also covers the gaps between its brokers."""
        with (self.path / _LAUNCHER_LOCK).open("a") as file:
            self._acquire(file)
            yield

    @property
    def has_launcher(self) -> bool:
        with contextlib.suppress(FileNotFoundError), (self.path / _LAUNCHER_LOCK).open() as file:
            return locks.is_held(file)
        return False

    def announce(self, endpoint: str, keys: Path | None) -> None:
        assert self._held, "only the lock's holder has an endpoint"
        self._held.write(LiveBroker(endpoint=endpoint, keys=keys).model_dump_json())
        self._held.flush()

    def live_broker(self) -> LiveBroker | None:
        try:
            with self._lock.open() as file:
                if not locks.is_held(file):
                    return None
                return LiveBroker.model_validate_json(file.read() or "{}")
        except FileNotFoundError:
            return None

    def _acquire(self, file: TextIO) -> None:
        if not locks.take(file):
            raise UserError(
                f"Another broker is already running in {self.path}. "
                "End it with `rollcast stop`, or choose another --run-dir."
            )

    def _open_lock(self) -> TextIO:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tables = (self.episodes, self.evaluations, self.metrics)
            ours = (self._identity, self._config, self._status, self._profile, *tables)
            for path in () if self._lock.exists() or self.holds_run else ours:
                if path.exists():
                    raise UserError(
                        f"{self.path} is not a run directory, and a run would overwrite {path}. "
                        "Choose another --run-dir."
                    )
            return self._lock.open("a+")
        except OSError as error:
            raise UserError(
                f"Cannot use {self.path} as a run directory: {error.strerror}. "
                "Choose another --run-dir."
            ) from None

    def has_begun(self) -> bool:
        if self.checkpoints.paths():
            return True
        ledger = read_ledger(self.replay)
        return bool(ledger.sessions) or any(counts.rows for counts in ledger.policies.values())


def _spec_terms(config: Config) -> object:
    """All that a spec depends on."""
    return config.env, config.browser, config.policies, config.curriculum, config.algo.global_state


def _json(text: str) -> bytes:
    return f"{text}\n".encode()
