"""Sends one policy's learners numbered bundles, and takes their weights and snapshots back."""

from enum import Enum, auto

from rollcast.broker.data.replay_source import ReplaySource
from rollcast.broker.data.rollout_queue import RolloutQueue
from rollcast.broker.data.source import DataSource
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.bundle import MAX_AHEAD, Bundle, Outcome, Snapshot
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import Malformed
from rollcast.shared.records import PartName, Tensors
from rollcast.shared.storage.checkpoints import PolicyCheckpoint
from rollcast.shared.storage.ledger import Progress
from rollcast.shared.telemetry.stopwatch import Stopwatch

SNAPSHOT_SECONDS = 2.0  # the most work that a killed learner loses
_PROBE_SECONDS, _PROBE_BUNDLES = 10.0, 125  # whichever comes first

SOURCES: dict[str, type[ReplaySource | RolloutQueue]] = {
    "replay": ReplaySource,
    "rollouts": RolloutQueue,
}


class FeedMode(Enum):
    RUN = auto()  # whole bundles, as they are earned
    DRAIN = auto()  # all that is owed, and then a snapshot
    HALT = auto()  # only a snapshot


class LearnerFeed:
    def __init__(
        self,
        spec: PolicySpec,
        source: DataSource,
        progress: dict[PartName, Progress],
        stopwatch: Stopwatch,
        initial: Artefact | None,
    ) -> None:
        self._spec = spec
        self.source = source
        self.initial = initial  # the earlier policy that the run starts from
        self._warms_up = source.warms_up and initial is None
        self._progress = progress  # the ledger's, which changes only through the log
        *_, self._publisher = progress
        self._stopwatch = stopwatch
        self._issued = self._slowest
        self._snapshot_due = self._probe_due = -float("inf")
        self._is_requested = not self._warms_up  # the report on it brings the first policy
        self._newest_flagged = -1
        self._layouts: dict[tuple[PartName, str], object] = {}
        self._gathering: dict[int, dict[PartName, Outcome]] = {}
        self._artefact: Artefact | None = None
        self.bundles: dict[int, Bundle] = {}
        self.weights: dict[PartName, tuple[int, Tensors]] = {}
        self.snapshots: dict[PartName, Snapshot] = {}
        self.matched: PolicyCheckpoint | None = None  # every part, at the same bundle

    def restore(self, checkpoint: PolicyCheckpoint) -> None:
        self.matched, self._is_requested = checkpoint, False
        # Versions never go back, so the restored weights carry the newest version until the next
        # report.
        version = self._progress[self._publisher].bundle
        self._artefact = checkpoint.artefact.model_copy(update={"version": version})
        self._layouts[self._publisher, "artefact"] = _layout(checkpoint.artefact.tensors)
        self._newest_flagged = checkpoint.bundle
        for part, tensors in checkpoint.snapshots.items():
            self.snapshots[part] = Snapshot(
                bundle=checkpoint.bundle,
                tensors=tensors,
                reward_scale=checkpoint.reward_scales.get(part),
            )
            self._layouts[part, "snapshot"] = _layout(tensors)
        self.source.restore(checkpoint.priorities)

    @property
    def published(self) -> Artefact | None:
        """The policy for actors. In a warm-up there is none until learning has begun."""
        has_learnt = self._progress[self._publisher].batches
        return self._artefact if has_learnt or not self._warms_up else None

    @property
    def is_untrained(self) -> bool:
        """Whether actors still act at random, or with a new network."""
        return self.initial is None and not self._progress[self._publisher].batches

    @property
    def is_ready(self) -> bool:
        """Whether actors have what they should act with."""
        return self._warms_up or self._artefact is not None

    @property
    def is_settled(self) -> bool:
        """Whether the matched snapshots hold all the work that has been handed out."""
        return self.matched is not None and self.matched.bundle >= max(self._issued, self._fastest)

    def next_bundle(self, part: PartName) -> int:
        return self._progress[part].bundle + 1

    def request_snapshot(self) -> int:
        """Have the next bundle carry a snapshot. Returns its number."""
        self._snapshot_due = -float("inf")
        self._is_requested = True
        return max(self._issued, self._fastest) + 1

    def refill(self, mode: FeedMode, now: float) -> None:
        while self._issued < self._slowest + MAX_AHEAD:
            batches = 0
            if mode != FeedMode.HALT:
                batches = self.source.due(self._issued + 1, is_draining=mode == FeedMode.DRAIN)
            # After a restart of the broker, one part may be due bundles that the other has done.
            is_shared = self._issued >= self._fastest
            is_closing = mode != FeedMode.RUN and self._newest_flagged < self._issued
            if not batches and is_shared and not (is_closing or self._is_requested):
                return
            self._stopwatch.enter("sample")
            self._issued += 1
            bundle = self.bundles[self._issued] = self.source.draw(self._issued, batches)
            if batches and (now >= self._probe_due or self._issued % _PROBE_BUNDLES == 0):
                bundle.probe, self._probe_due = self.source.probe(), now + _PROBE_SECONDS
            if is_shared and (not batches or now >= self._snapshot_due):
                bundle.wants_snapshot = True
                self._gathering[bundle.number] = {}
                self._newest_flagged = bundle.number
                self._snapshot_due, self._is_requested = now + SNAPSHOT_SECONDS, False

    def validate(self, part: PartName, number: int, outcome: Outcome) -> Progress:
        """The progress that a report stands for. Raises Malformed if it is not the one due."""
        bundle = self.bundles.get(number)
        if bundle is None or number != self.next_bundle(part):
            raise Malformed(f"bundle {number} is not the one that the {part} is due to report")
        if bundle.wants_snapshot and outcome.snapshot is None:
            raise Malformed(f"bundle {number} asked for a snapshot")
        artefact = outcome.artefact
        if (artefact is not None) != (part == self._publisher):
            raise Malformed("an artefact comes with each report of the last part, and no other")
        if artefact and (artefact.version, artefact.architecture.spec) != (number, self._spec):
            raise Malformed("the artefact has the wrong version or spec")
        # Tensors that differ from the earlier ones would crash whoever loaded them.
        for key, layout in _layouts(part, outcome).items():
            if not layout or self._layouts.get(key, layout) != layout:
                raise Malformed(f"the {part}'s {key[1]} changed in names, shapes or dtypes")
        if outcome.errors is not None:
            self.source.update_priorities(number, outcome.errors)
        return Progress(
            bundle=number,
            batches=bundle.first_batch + bundle.batches,
            updates=self._progress[part].updates + outcome.updates,
            skipped=self._progress[part].skipped + outcome.skipped,
            cursor=bundle.cursor,
        )

    def accept(self, part: PartName, number: int, outcome: Outcome) -> None:
        """Take in a validated report, once its progress is in the ledger."""
        self._layouts |= _layouts(part, outcome)
        self.weights[part] = (number, outcome.weights)
        self._artefact = outcome.artefact or self._artefact
        if outcome.snapshot is not None:
            self.snapshots[part] = Snapshot(
                bundle=number, tensors=outcome.snapshot, reward_scale=outcome.reward_scale
            )
        if number in self._gathering:
            self._gathering[number][part] = outcome
        if number <= self._slowest:
            del self.bundles[number]
            self.source.retire(number)
            if outcomes := self._gathering.pop(number, None):
                artefact = outcomes[self._publisher].artefact
                assert artefact
                self.matched = PolicyCheckpoint(
                    bundle=number,
                    progress=dict(self._progress),
                    artefact=artefact,
                    snapshots={each: outcomes[each].snapshot or {} for each in self._progress},
                    reward_scales={each: outcomes[each].reward_scale for each in self._progress},
                )

    @property
    def _slowest(self) -> int:
        return min(progress.bundle for progress in self._progress.values())

    @property
    def _fastest(self) -> int:
        return max(progress.bundle for progress in self._progress.values())


def _layout(tensors: Tensors) -> object:
    return {name: (array.shape, array.dtype) for name, array in tensors.items()}


def _layouts(part: PartName, outcome: Outcome) -> dict[tuple[PartName, str], object]:
    tensors = {
        "weights": outcome.weights or None,  # a learner that holds every part shares none
        "snapshot": outcome.snapshot,
        "artefact": outcome.artefact.tensors if outcome.artefact else None,
        "published critic": outcome.artefact.critic if outcome.artefact else None,
    }
    return {(part, what): _layout(each) for what, each in tensors.items() if each is not None}
