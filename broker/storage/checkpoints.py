"""Checkpoints: both halves at one bundle, rotated, and the best policy kept beside them."""

import contextlib
import logging
import time
from pathlib import Path

from rollcast.broker.replay.samplers import StoredPriorities
from rollcast.broker.storage import record_file
from rollcast.broker.storage.ledger import Progress
from rollcast.shared.artefact import Artefact
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.records import Count, HalfName, Record, Tensors
from rollcast.shared.status import Evaluation

log = logging.getLogger(__name__)


class PolicyCheckpoint(Record):
    bundle: Count
    progress: dict[HalfName, Progress]
    artefact: Artefact
    snapshots: dict[HalfName, Tensors]
    priorities: StoredPriorities | None = None


class Checkpoint(Record):
    env_steps: Count
    policies: dict[str, PolicyCheckpoint]

    @property
    def number(self) -> int:
        return sum(policy.bundle for policy in self.policies.values())


class BestPolicy(Record):
    evaluation: Evaluation
    artefact: Artefact


class Best(Record):
    policies: dict[str, BestPolicy] = {}


class Initial(Record):
    policies: dict[str, Artefact]


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.best_path = folder / "best.safetensors"
        self._initial = folder / "initial.safetensors"

    def paths(self) -> list[Path]:
        """Newest first."""
        return sorted(self._folder.glob("[0-9]" * 12 + ".safetensors"), reverse=True)

    def age(self) -> float | None:
        """Seconds since the newest was written."""
        with contextlib.suppress(IndexError, OSError):
            return max(0.0, time.time() - self.paths()[0].stat().st_mtime)
        return None

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        record_file.save(self._folder / f"{checkpoint.number:012}.safetensors", checkpoint)
        for path in self.paths()[keep:]:
            path.unlink()

    def latest(self) -> Checkpoint | None:
        """The newest one that is whole."""
        paths = self.paths()
        for path in paths:
            try:
                return record_file.load(path, Checkpoint)
            except FileNotFoundError:
                if path not in self.paths():  # a live broker has just rotated it away
                    return self.latest()
            except Malformed as error:
                log.warning("%s. Trying the checkpoint before it.", error)
        if paths:
            raise UserError(
                f"Every checkpoint in {self._folder} is damaged. Restore one from a backup, "
                "or delete them to train new networks on the stored replay."
            )
        return None

    def save_initial(self, policies: dict[str, Artefact]) -> None:
        record_file.save(self._initial, Initial(policies=policies))

    def initial(self) -> dict[str, Artefact]:
        """What the run started from, if that was not scratch."""
        try:
            return record_file.load(self._initial, Initial).policies
        except FileNotFoundError:
            return {}
        except Malformed as error:
            raise UserError(f"{error}. Restore it from a backup, or pretrain again.") from None

    def save_best(self, best: Best) -> None:
        record_file.save(self.best_path, best)

    def best(self) -> Best:
        try:
            return record_file.load(self.best_path, Best)
        except FileNotFoundError:
            return Best()
        except Malformed as error:
            log.warning("%s. Going on without a best policy.", error)
            return Best()
