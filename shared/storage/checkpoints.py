"""Checkpoints: every part at one bundle, rotated, and the best policy kept beside them."""

import contextlib
import time
from pathlib import Path

from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.bundle import RewardScale
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.protocol.status import Evaluation
from rollcast.shared.records import Count, FiniteArray, PartName, Record, Tensors
from rollcast.shared.storage import damage, record_file
from rollcast.shared.storage.checked_file import CheckedFile
from rollcast.shared.storage.ledger import Progress
from rollcast.shared.storage.policy_pool import PolicyPool


class StoredPriorities(Record):
    first_row: Count
    values: FiniteArray
    highest: float


class PolicyCheckpoint(Record):
    bundle: Count
    progress: dict[PartName, Progress]
    artefact: Artefact
    snapshots: dict[PartName, Tensors]
    reward_scales: dict[PartName, RewardScale] = {}  # that the snapshots have learnt under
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

    @property
    def env_steps(self) -> int:
        return max((each.evaluation.env_steps for each in self.policies.values()), default=0)

    def up_to(self, env_steps: int) -> "Best":
        """Without those of later steps, which a damaged log has lost."""
        policies = self.policies.items()
        earlier = {name: own for name, own in policies if own.evaluation.env_steps <= env_steps}
        return self.model_copy(update={"policies": earlier})


class Initial(Record):
    policies: dict[str, Artefact]


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.best_path = folder / "best.safetensors"
        self.evaluated = PolicyPool(folder / "evaluated")
        self._initial = CheckedFile(folder / "initial.safetensors")
        self._afresh = folder / "afresh"  # a user's consent to new networks

    def paths(self) -> list[Path]:
        """Newest first."""
        return sorted(self.folder.glob("[0-9]" * 12 + ".safetensors"), reverse=True)

    def age(self) -> float | None:
        """Seconds since the newest was written."""
        with contextlib.suppress(IndexError, OSError):
            return max(0.0, time.time() - self.paths()[0].stat().st_mtime)
        return None

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        record_file.save(self.folder / f"{checkpoint.number:012}.safetensors", checkpoint)
        self._afresh.unlink(missing_ok=True)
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
                damage.warn(f"{error}. Trying the checkpoint before it.")
        if paths:
            self.refuse_new_networks("damaged")
        return None

    def refuse_new_networks(self, cause: str) -> None:
        """A run that has lost all that it learnt goes on only if its user says so."""
        if not self._afresh.exists():
            make = "" if self.folder.exists() else f"{damage.command('mkdir', self.folder)} and "
            raise UserError(
                f"Every checkpoint in {self.folder} is {cause}. Restore one from a backup, or "
                "train new networks on the stored replay after "
                f"{make}{damage.command('touch', self._afresh)}."
            )

    @property
    def has_initial(self) -> bool:
        return self._initial.path.exists()

    def save_initial(self, policies: dict[str, Artefact]) -> None:
        self._initial.write(record_file.encode(Initial(policies=policies)))

    def initial(self) -> dict[str, Artefact]:
        """What the run started from, if that was not scratch."""
        try:
            return record_file.load(self._initial.path, Initial).policies
        except FileNotFoundError:
            if self._initial.copy.exists():
                raise self._initial.refusal("is missing") from None
            return {}
        except Malformed:
            raise self._initial.refusal("is damaged") from None

    def save_best(self, best: Best) -> None:
        record_file.save(self.best_path, best)

    def best(self) -> Best:
        try:
            return record_file.load(self.best_path, Best)
        except FileNotFoundError:
            return Best()
        except Malformed as error:
            damage.warn(f"{error}. Going on without a best policy.")
            return Best()
