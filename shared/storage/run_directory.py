"""What is where in a run directory, and which broker has it."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.code import user_code
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config import layers
from rollcast.shared.config.algorithms import DEFAULT
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import Malformed, UserError, require_known_format
from rollcast.shared.protocol.status import Status
from rollcast.shared.records import Count, Record, first_problem
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage import caches, damage, locks, segments
from rollcast.shared.storage.checked_file import CheckedFile
from rollcast.shared.storage.checkpoints import Checkpoint, Checkpoints
from rollcast.shared.storage.files import OWNER_ONLY, make_folder, set_aside, sync
from rollcast.shared.storage.log_end import read_ledger, read_log_end
from rollcast.shared.storage.migrations import migrated_config, unknown_files
from rollcast.shared.storage.policy_pool import PolicyPool
from rollcast.shared.telemetry.event_log import EventLog
from rollcast.shared.telemetry.stopwatch import TimingProfile

FORMAT = 3
_LAUNCHER_LOCK = "launcher.lock"


class Identity(Record):
    format: int = FORMAT
    run_id: str
    spec: Spec | None = None
    fingerprint: Fingerprint = {}  # of the environment that it trains on
    files: Fingerprint = {}  # of each file of code that it names, to recognise a copy
    revision: Count = 0  # how often its evaluations have ceased to compare with earlier ones
    schedule: Schedule | None = None
    default_algorithm: str = "sac"  # of the release that began it
    given: list[str] = []  # the keys of `[algo]` that its user has set, for any policy


class LiveBroker(Record):
    """What the lock's holder writes in it."""

    endpoint: str | None = None  # until it has loaded the run
    keys: Path | None = None
    caller_pid: int | None = None  # of a run in process, which never has an endpoint


class RunDirectory:
    """Nothing in it refers to its own path, so it can be moved or copied."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.replay = self.path / "replay"
        self.logs = self.path / "logs"
        self.episodes = self.path / "episodes.csv"
        self.evaluations = self.path / "evaluations.csv"
        self.metrics = self.path / "metrics.csv"
        self.updates = self.path / "updates.csv"
        self.tables = (self.episodes, self.evaluations, self.metrics, self.updates)
        self.events = EventLog(self.path)
        self.tensorboard = self.path / "tensorboard"
        self.game = self.path / "game_profile"
        self.frames = self.path / "frames"
        self.demonstrations = self.path / "demos"
        self.curve = self.path / "learning_curve.png"
        self.update_curves = self.path / "updates.png"
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self.past = PolicyPool(self.path / "checkpoints" / "past")
        self.identity_file = CheckedFile(self.path / "run.json")
        self.config_file = CheckedFile(self.path / "config.json")
        self.status = self.path / "status.json"
        self._profile = self.path / "profile.json"
        self._lock = self.path / "broker.lock"
        self._held: TextIO | None = None

    @classmethod
    def existing(cls, path: Path | str) -> "RunDirectory":
        directory = cls(path)
        if not directory.holds_run:
            raise UserError(f"{path} is not a run directory. Give the --run-dir of a run.")
        user_code.expect(directory.identity().files)  # it refuses a format that is too new
        directory.config()
        return directory

    @property
    def holds_run(self) -> bool:
        """Raises UserError for the remains of one, which a new run must not be written over."""
        try:
            has_remains = self.identity_file.copy.exists() or self.had_a_log
            has_remains |= self.checkpoints.has_initial
            files = (self.identity_file, self.config_file)
            missing = [file for file in files if not file.path.is_file()]
        except OSError as error:
            raise UserError(f"Cannot look into {self.path}: {error.strerror}.") from None
        if missing and has_remains:
            raise UserError(" ".join(str(file.refusal("is missing")) for file in missing))
        return not missing

    @property
    def had_a_log(self) -> bool:
        """Whether there is a log, or anything that a broker writes only once there is one."""
        has_tables = self._lock.exists() and any(path.exists() for path in self.tables)
        return has_tables or bool(segments.paths_in(self.replay) or self.checkpoints.paths())

    def identity(self) -> Identity:
        file = self.identity_file
        table = _table_in(file, file.read())
        version = table.get("format")
        # A later release would have left a copy, by which a flipped bit is known for certain.
        is_doubtful = "run_id" in table and not file.copy.exists()
        is_flipped = is_doubtful and damage.is_flipped_version(str(version), FORMAT)
        if is_flipped and version not in range(1, FORMAT + 1):
            raise file.refusal("is damaged: a bit of its format version has flipped")
        try:
            require_known_format(str(file.path), version, FORMAT)
            identity = Identity.model_validate(table)
        except Malformed:
            raise file.refusal("is damaged: it has no format version") from None
        except ValidationError as error:
            raise file.refusal(f"is damaged ({first_problem(error)})") from None
        if "files" not in table:
            identity.files = unknown_files(self.config())
        return identity

    def config(self) -> Config:
        return self._config_in(self.config_file.read())

    def written_config(self) -> Config:
        """As the run last had it, before any edit of config.json."""
        return self._config_in(self.config_file.as_written() or self.config_file.read())

    def _config_in(self, data: bytes) -> Config:
        table = migrated_config(_table_in(self.config_file, data))
        return layers.adopt(table, str(self.config_file.path))

    def latest_checkpoint(self) -> Checkpoint | None:
        """None if the run has yet to write one. Raises UserError if it has lost them all."""
        status = self.last_status()
        if latest := self.checkpoints.latest():
            version = max(policy.bundle for policy in latest.policies.values())
            if status and status.state == "finished" and version < status.weights_version:
                damage.warn(
                    f"The last checkpoint in {self.checkpoints.folder} is missing or damaged. "
                    f"Taking an earlier one, of step {latest.env_steps:,}."
                )
        elif read_ledger(self.replay).has_checkpoint and not self.checkpoints.paths():
            self.checkpoints.refuse_new_networks("missing")
        return latest

    def config_under(self, changes: layers.Layer) -> Config:
        """The stored config, if there is one, with `changes` on top."""
        if not self.holds_run:
            return layers.resolve(changes)
        self.identity()
        stored = self.config()
        base = layers.beneath(stored, changes, has_networks=bool(self.checkpoints.initial()))
        config = layers.resolve(base, changes)
        if not self.has_begun():
            return config
        written = self.written_config()
        layers.require_resumable(written, config)
        if config.steps < written.steps:  # a budget is never cut to less than has been spent
            spent = min(written.steps, read_ledger(self.replay).env_steps)
            return config.model_copy(update={"steps": max(config.steps, spent)})
        return config

    def identity_under(self, config: Config, spec: Spec | None) -> Identity:
        """Until a run has begun, its environment may still be exchanged for another."""
        new = Identity(run_id=secrets.token_hex(8), default_algorithm=DEFAULT)
        identity = self.identity() if self.holds_run else new
        if identity.spec and self.has_begun():
            identity.spec.require_same(spec or identity.spec)
        elif spec or (identity.spec and _spec_terms(self.written_config()) != _spec_terms(config)):
            identity.spec = spec
        return identity

    def commit(self, config: Config, identity: Identity) -> None:
        """Store what the run now is. The caller holds the lock."""
        for folder in (self.replay, self.logs, self.checkpoints.folder):
            folder.mkdir(exist_ok=True)
        is_revised = self.holds_run and identity.revision != self.identity().revision
        if is_revised and self.checkpoints.best_path.exists():
            set_aside(self.checkpoints.best_path)
        identity.format = FORMAT
        # run.json comes last: its format vouches for the config, and its copy for a whole run.
        has_secret = bool(config.browser.token)
        self.config_file.write(_json(config.model_dump_json(indent=2)), private=has_secret)
        self.identity_file.write(_json(identity.model_dump_json(indent=2)))

    def hide_token(self) -> None:
        """Earlier releases let everybody read it."""
        if self.config().browser.token:
            with contextlib.suppress(OSError):  # the run may be somebody else's
                self.config_file.path.chmod(OWNER_ONLY)

    def keep_game(self, profile: GameFiles) -> None:
        """A copy of the profile, so that the run can do without the original."""
        if Path(profile.folder) != self.game.absolute():
            draft = self.game.with_suffix(".part")
            shutil.rmtree(draft, ignore_errors=True)
            profile.write(draft)
            for path in (*draft.rglob("*"), draft):
                sync(path)
            shutil.rmtree(self.game, ignore_errors=True)
            draft.rename(self.game)
            sync(self.path)

    def stamp(self) -> tuple[object, ...]:
        """It changes whenever a file does that a status is read from."""
        stamps = []
        files = (self.identity_file.path, self.config_file.path, self.status, *self.events.paths)
        for path in (*files, *segments.paths_in(self.replay), *self.checkpoints.folder.glob("*")):
            with contextlib.suppress(FileNotFoundError):
                stat = path.stat()
                stamps.append((path.name, stat.st_mtime_ns, stat.st_size))
        return tuple(stamps)

    def last_status(self) -> Status | None:
        """As the broker last wrote it, which may be a little before it ended."""
        return caches.read(self.status, Status)

    def write_status(self, status: Status) -> None:
        caches.write(self.status, status)

    def last_profile(self) -> TimingProfile:
        return caches.read(self._profile, TimingProfile) or TimingProfile()

    def write_profile(self, profile: TimingProfile) -> None:
        caches.write(self._profile, profile)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the broker's lock on the directory."""
        new = [path for path in (self._lock, self.path) if not path.exists()]
        with self._open_lock() as file:
            self._acquire(file, made=new)
            file.truncate(0)
            self._held = file
            yield

    @contextlib.contextmanager
    def supervised(self) -> Iterator[None]:
        """Hold the launcher's lock, which also covers the gaps between its brokers."""
        with (self.path / _LAUNCHER_LOCK).open("a") as file:
            self._acquire(file)
            os.utime(file.fileno())
            yield

    @property
    def has_launcher(self) -> bool:
        path = self.path / _LAUNCHER_LOCK
        with contextlib.suppress(FileNotFoundError), damage.reading(path), path.open() as file:
            return locks.is_held(file)
        return False

    @property
    def has_new_launcher(self) -> bool:
        """One that has come since the last status was written."""
        if not self.has_launcher:
            return False
        with contextlib.suppress(FileNotFoundError):
            return (self.path / _LAUNCHER_LOCK).stat().st_mtime > self.status.stat().st_mtime
        return True

    def announce(self, broker: LiveBroker) -> None:
        assert self._held, "only the lock's holder has an endpoint"
        self._held.write(broker.model_dump_json())
        self._held.flush()

    def live_broker(self) -> LiveBroker | None:
        try:
            with damage.reading(self._lock), self._lock.open() as file:
                if not locks.is_held(file):
                    return None
                return LiveBroker.model_validate_json(file.read() or "{}")
        except FileNotFoundError:
            return None

    def _acquire(self, file: TextIO, made: Sequence[Path] = ()) -> None:
        try:
            is_taken = locks.take(file)
        except OSError as error:
            for path in made:
                path.rmdir() if path.is_dir() else path.unlink()
            raise UserError(
                f"Cannot lock {file.name} ({error.strerror}). Without flock, two brokers could "
                "write one run. Choose a --run-dir on a file system that has it, such as a local "
                "disk; a run that exists can be copied there."
            ) from None
        if not is_taken:
            raise UserError(
                f"Another broker is already running in {self.path}. "
                "End it with `rollcast stop`, or Ctrl-C if it runs in process, "
                "or choose another --run-dir."
            )

    def _open_lock(self) -> TextIO:
        try:
            make_folder(self.path)
            ours = (self.identity_file.path, self.config_file.path, self.config_file.copy)
            reports = (self.status, self._profile, *self.events.paths, *self.tables)
            for path in () if self.holds_run or self._lock.exists() else (*ours, *reports):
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
        end = read_log_end(self.replay)
        if end is None:
            return self.had_a_log
        ledger = end.ledger
        return bool(ledger.sessions) or any(counts.rows for counts in ledger.policies.values())


def _spec_terms(config: Config) -> object:
    """All that a spec depends on."""
    return config.env, config.browser, config.policies, config.curriculum, config.algo.global_state


def _table_in(file: CheckedFile, data: bytes) -> dict[str, Any]:
    try:
        table = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise file.refusal(f"is damaged, or is not JSON in UTF-8 ({error})") from None
    if not isinstance(table, dict):
        raise file.refusal("is damaged: it has no keys")
    return table


def _json(text: str) -> bytes:
    return f"{text}\n".encode()
