"""The one path for metrics: roles note them on a meter, and heartbeats carry them to the broker.

A metric must be in the table below. That gives it a line of help, and bounds what a peer can
make the broker export.
"""

from dataclasses import dataclass
from typing import Literal

from rollcast.shared.records import Name, Record


@dataclass(frozen=True)
class Metric:
    kind: Literal["gauge", "counter"]
    help: str


RUN_METRICS = {
    "env_steps": Metric("counter", "Acknowledged training steps."),
    "episodes": Metric("counter", "Finished training episodes."),
    "duplicate_chunks": Metric("counter", "Chunks that arrived again and were not stored again."),
    "dropped_steps": Metric("counter", "Steps that were not finite, or overflowed an outbox."),
    "rejected_messages": Metric("counter", "Messages and keys that the broker refused."),
    "members": Metric("gauge", "Processes in the run, the broker included."),
    # By policy
    "critic_updates": Metric("counter", "Gradient steps applied to the critics."),
    "policy_updates": Metric("counter", "Gradient steps applied to the policy."),
    "weights_version": Metric("gauge", "Version of the newest published policy."),
    "replay_size": Metric("gauge", "Transitions in replay."),
    "episode_return": Metric("gauge", "Mean return of recent training episodes."),
    "episode_length": Metric("gauge", "Mean length of recent training episodes."),
    "evaluation_return": Metric("gauge", "Mean return in the latest evaluation."),
}
MEMBER_METRICS = {
    "resident_memory_bytes": Metric("gauge", "Memory that the process holds."),
    "actor_steps": Metric("counter", "Steps that this actor has taken."),
    "env_restarts": Metric("counter", "Environments that this actor has replaced."),
    "outbox_bytes": Metric("gauge", "Experience that awaits the broker's acknowledgement."),
    "skipped_updates": Metric("counter", "Updates left out because their loss was dangerous."),
    "snapshot_restores": Metric("counter", "Returns to the last good snapshot."),
    "critic_loss": Metric("gauge", "Half the squared TD error, summed over the twin critics."),
    "critic_gradient_norm": Metric("gauge", "Norm of the critics' gradient before clipping."),
    "q_mean": Metric("gauge", "Mean predicted Q-value."),
    "td_error": Metric("gauge", "Mean absolute TD error."),
    "policy_loss": Metric("gauge", "The policy's loss."),
    "policy_gradient_norm": Metric("gauge", "Norm of the policy's gradient before clipping."),
    "entropy": Metric("gauge", "The policy's entropy in nats, for actions scaled to [-1, 1]."),
    "temperature": Metric("gauge", "Weight of the entropy bonus."),
}
METRICS = RUN_METRICS | MEMBER_METRICS


class Sample(Record):
    name: Name
    policy: Name | None = None
    value: float


class Meter:
    """The current value of each of a process's metrics."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str | None], float] = {}

    def set(self, name: str, value: float, policy: str | None = None) -> None:
        if name not in METRICS:
            raise KeyError(f"{name} is not in the table of metrics")
        self._values[name, policy] = value

    def add(self, name: str, amount: float = 1, policy: str | None = None) -> None:
        self.set(name, self._values.get((name, policy), 0) + amount, policy)

    def samples(self) -> list[Sample]:
        return [
            Sample(name=name, policy=policy, value=value)
            for (name, policy), value in self._values.items()
            if abs(value) < float("inf")
        ]
