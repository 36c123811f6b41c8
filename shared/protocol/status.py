"""The state of a run, as `rollcast status --json` prints it."""

from typing import Literal

from pydantic import Field

from rollcast.shared.protocol.events import Event
from rollcast.shared.protocol.league import Matchup
from rollcast.shared.records import Count, Name, PartName, Record, Role

RunOutcome = Literal["stopped", "finished", "failed"]
State = Literal["waiting", "running", "paused", RunOutcome]
OVER: tuple[State, ...] = ("stopped", "finished", "failed")
OUT_OF_DATE = "out of date"  # said in a state's place, by whatever cannot learn the state
CUT_OFF = "it was killed, or its machine went down"  # why it has stopped, if nobody stopped it

# What a run can wait for, in words.
AWAITED = {
    "critic": "a critic learner",
    "policy": "a policy learner",
    "actor": "an actor",
    "tab": "a tab",
    "device": "a device",
}

Bottleneck = Literal["actor", "critic", "policy", "both", "broker", "network"]

StopRule = Literal["stop.mean_return", "stop.patience", "stop.seconds"]

Cause = Literal[
    "constant_reward",
    "endless_episodes",
    "constant_observations",
    "mostly_warmup",
    "skipped_updates",
    "wrong_values",
    "saturated_actions",
    "collapsed_entropy",
    "evaluation_gap",
]

MAX_REASON = 400


class MemberStatus(Record):
    role: Role
    name: str
    host: str
    pid: int
    weights_version: int
    device: str | None = None  # a learner's
    busy: float | None = None  # the share of its recent time that it has not spent waiting


class DeviceStatus(Record):
    """An Android device. Its counts start afresh with each holder."""

    name: Name
    holder: str | None = None
    activity: Literal[
        "free", "connecting", "navigating", "playing", "recovering", "paused", "taken over"
    ] = "free"
    parked: str | None = Field(default=None, max_length=MAX_REASON)  # why it waits for a person
    latency_seconds: float = 0.0
    frames: Count = 0
    steps: Count = 0
    missed_deadlines: Count = 0
    readings: Count = 0
    unreliable_readings: Count = 0
    reconnections: Count = 0
    game_restarts: Count = 0
    restarts: Count = 0

    @property
    def is_usable(self) -> bool:
        return not self.parked and self.activity not in ("free", "connecting", "recovering")


class Evaluation(Record):
    """The score of one version of the policy."""

    env_steps: int
    weights_version: int
    episodes: int
    mean_return: float
    std_return: float
    win_rate: float | None = None  # if the games had outcomes
    # Episodes in which the environment raised, died, hung or gave a reward that is not finite. They
    # are not among `episodes`, and if that leaves none, the returns are 0 and mean nothing.
    crashes: int = 0
    cut_off: int = 0  # of `episodes`, those that reached `eval.max_episode_steps` without an end
    matchups: list[Matchup] = []  # in a turn-based game, where the rest is against random play

    @property
    def is_mostly_whole(self) -> bool:
        return self.episodes > self.crashes


class RandomReturn(Record):
    """Of episodes that were played at random."""

    episodes: int
    mean_return: float
    std_return: float


class Diagnosis(Record):
    """A likely reason why a policy is not learning."""

    cause: Cause
    policy: str
    evidence: str
    advice: str


class PolicyStatus(Record):
    """The first three are over its recent training episodes and games."""

    recent_return: float | None = None
    survival_steps: float | None = None
    win_rate: float | None = None
    weights_version: int = 0
    evaluation: Evaluation | None = None
    best_evaluation: Evaluation | None = None
    random: RandomReturn | None = None


class StageStatus(Record):
    name: str
    games: int  # of the latest, which the win rate is taken over
    win_rate: float | None
    share: float  # of new games; 0 while it is closed


class Status(Record):
    run_id: str | None = None
    state: State
    reason: str | None = None  # what the run waits for, or why it ended early
    is_current: bool = True  # or else all this is what was last known
    awaited: list[str] = []  # the keys of AWAITED
    stop_rule: StopRule | None = None  # that has finished it early
    steps: int
    env_steps: int = 0
    seconds: float = 0.0  # for which it had had a broker, at its latest step
    episodes: int = 0
    replay_size: int = 0
    updates: dict[PartName, int] = {"critic": 0, "policy": 0}
    weights_version: int = 0
    duplicates: int = 0
    dropped: int = 0
    rejected: int = 0
    steps_per_second: float = 0.0
    updates_per_second: float = 0.0
    seconds_left: float | None = None
    bottleneck: Bottleneck | None = None
    diagnoses: list[Diagnosis] = []
    wanted_actors: int | None = None  # if `rollcast scale` has told this broker
    recent_return: float | None = None
    evaluation: Evaluation | None = None
    best_evaluation: Evaluation | None = None
    policies: dict[str, PolicyStatus] = {}
    stages: list[StageStatus] = []
    members: list[MemberStatus] = []
    devices: list[DeviceStatus] = []
    events: list[Event] = []  # the latest, the newest first

    def out_of_date(self) -> "Status":
        """Without what held only for the moment."""
        rates = {"steps_per_second": 0.0, "updates_per_second": 0.0, "seconds_left": None}
        live: dict[str, object] = {"members": [], "devices": [], "bottleneck": None}
        return self.model_copy(update={"is_current": False, **rates, **live})

    def state_in_words(self) -> str:
        if not self.is_current:
            return f"{OUT_OF_DATE}: it was {self.state}"
        if self.reason is None:
            return self.state
        return (
            f"waiting {self.reason}" if self.state == "waiting" else f"{self.state}: {self.reason}"
        )
