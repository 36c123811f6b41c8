"""The state of a run, as `rollcast status --json` prints it."""

from typing import Literal

from rollcast.shared.records import HalfName, Record, Role

State = Literal["waiting", "running", "paused", "stopped", "finished", "failed"]
OVER: tuple[State, ...] = ("stopped", "finished", "failed")

Bottleneck = Literal["actor", "critic", "policy", "both", "broker", "network"]


class MemberStatus(Record):
    role: Role
    name: str
    host: str
    pid: int
    weights_version: int
    device: str | None = None  # a learner's
    busy: float | None = None  # the share of its recent time that it has not spent waiting


class Evaluation(Record):
    """The score of one version of the policy."""

    env_steps: int
    weights_version: int
    episodes: int
    mean_return: float
    std_return: float


class Status(Record):
    state: State
    reason: str | None = None  # what the run waits for, or why it failed
    steps: int
    env_steps: int = 0
    episodes: int = 0
    replay_size: int = 0
    updates: dict[HalfName, int] = {"critic": 0, "policy": 0}
    weights_version: int = 0
    duplicates: int = 0
    dropped: int = 0
    rejected: int = 0
    steps_per_second: float = 0.0
    updates_per_second: float = 0.0
    bottleneck: Bottleneck | None = None
    wanted_actors: int | None = None  # if `rollcast scale` has told this broker
    recent_return: float | None = None
    evaluation: Evaluation | None = None
    best_evaluation: Evaluation | None = None
    members: list[MemberStatus] = []

    def state_in_words(self) -> str:
        if self.reason is None:
            return self.state
        return (
            f"waiting {self.reason}" if self.state == "waiting" else f"{self.state}: {self.reason}"
        )
