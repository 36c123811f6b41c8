"""Every metric. A row here gives it a line of help, and bounds what a peer can have exported."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from rollcast.shared.telemetry.stopwatch import PHASES


@dataclass(frozen=True)
class Metric:
    kind: Literal["gauge", "counter", "histogram"]
    help: str
    label: str | None = None  # besides member, role and policy
    values: tuple[str, ...] = ()  # all that a member may put in that label

    def series(self, name: str) -> str:
        """What Prometheus calls its samples."""
        suffix = {"gauge": "", "counter": "_total", "histogram": "_bucket"}[self.kind]
        return f"rollcast_{name}{suffix}"


class MetricReading(NamedTuple):
    """A metric's value, and what it is of."""

    name: str
    value: float
    label: str | None = None
    policy: str | None = None
    member: str | None = None
    role: str | None = None
    details: tuple[tuple[str, str], ...] = ()  # more labels, with their values


def _gauge(text: str, label: str | None = None, values: tuple[str, ...] = ()) -> Metric:
    return Metric("gauge", text, label, values)


def _counter(text: str, label: str | None = None, values: tuple[str, ...] = ()) -> Metric:
    return Metric("counter", text, label, values)


LAST_SCRAPE_SECONDS = 70.0  # the most that a broker waits, for Prometheus to see a run's end

SHIELD_MODES = ("certified", "relaxed", "fallback")

OWN = "algorithm"  # the family of an algorithm's own metrics
MAX_OWN_METRICS = 64  # names, for each learner

_TWINS = ("0", "1")
_DIMENSIONS = tuple(map(str, range(16)))
_UNIT_BUCKETS = (*(f"{tenths / 10:.1f}" for tenths in range(-8, 11, 2)), "+Inf")

# What the broker knows of the whole run.
RUN_METRICS = {
    "state": _gauge("1 for the state that the run is in, and 0 for the others.", "state"),
    "awaited": _gauge("1 while the run waits for this: a role, a tab or a device.", "what"),
    "seconds_left": _gauge(
        "Estimated time until the run ends, at its speed in the last few minutes."
    ),
    "bottleneck": _gauge(
        "1 for the role that limits the run's speed, and 0 for the others.", "role"
    ),
    "env_steps": _counter("Acknowledged training steps."),
    "planned_steps": _gauge("Training steps in the whole run."),
    "episodes": _counter("Finished training episodes."),
    "duplicate_chunks": _counter("Chunks that arrived again and were not stored again."),
    "dropped_steps": _counter("Steps that were not finite, or overflowed an outbox."),
    "rejected_messages": _counter("Messages and keys that the broker refused."),
    "members": _gauge("Processes in the run, the broker included."),
    "role_members": _gauge("Processes in each role.", "role"),
    "role_missing": _gauge("1 while the run cannot advance for lack of this role.", "role"),
    "restarts": _counter("Processes that joined in place of one that had left.", "role"),
    "waiting_actors": _gauge("Actors in the queue for credit."),
    "checkpoint_age_seconds": _gauge("Time since the newest checkpoint was written."),
    "disk_free_bytes": _gauge("Free space on the run directory's disk."),
    "disk_size_bytes": _gauge("Size of the run directory's disk."),
    "stage_win_rate": _gauge("Share of a stage's latest games that were won.", "stage"),
    "stage_share": _gauge("Share of new games that a stage gets; 0 while it is closed.", "stage"),
    "past_policies": _gauge("Past policies that are kept for self-play."),
}

# What Grafana needs in order to tell runs apart, and to speak of them. metrics.csv has none of it.
GRAFANA_METRICS = {
    "seen_timestamp_seconds": _gauge("The broker's clock, with the run's name.", "title"),
    "state_info": _gauge("1, with the state in the words of `rollcast status`.", "words"),
    "event_timestamp_seconds": _gauge(
        "The time of a recent event, with its `source` and `text`.", "kind"
    ),
}

# What the broker knows of each policy.
POLICY_METRICS = {
    "critic_updates": _counter("Gradient steps applied to the critics, or to a single part."),
    "policy_updates": _counter("Gradient steps applied to the policy."),
    "weights_version": _gauge("Version of the newest published policy."),
    "queued_bundles": _gauge("Bundles that are sampled, and not yet learnt by every part."),
    "owed_batches": _gauge("Batches that the replay ratio allows, and that are not yet sampled."),
    "replay_size": _gauge("Transitions in replay."),
    "replay_bytes": _gauge("Memory that the rows in replay take."),
    "replay_inserted": _counter("Transitions put into replay."),
    "replay_sampled_batches": _counter("Batches drawn from replay."),
    "replay_ratio": _gauge("Batches drawn per step after the warm-up, since the broker started."),
    "replay_target_ratio": _gauge("The replay ratio that the config asks for."),
    "replay_sample_age_steps": _gauge("Mean age of the latest samples, in rows stored since."),
    "replay_priority_mean": _gauge("Mean priority in prioritised replay."),
    "replay_priority_max": _gauge("Highest priority so far, which new transitions get."),
    "policy_lag_versions": _gauge(
        "On-policy: mean age of the policies that made the last rollout."
    ),
    "policy_lag_max_versions": _gauge("On-policy: age of the oldest policy in the last rollout."),
    "stale_steps": _counter("On-policy: steps left out for being older than algo.max_lag."),
    "episode_return": _gauge("Mean return of recent training episodes."),
    "episode_length": _gauge("Mean length of recent training episodes: an agent's survival time."),
    "win_rate": _gauge("Share of recent training games that were won. A draw is not a win."),
    "goal_rate": _gauge("Share of the last 100 training episodes that ended at the goal."),
    "end_reason_share": _gauge(
        "Share of the last 100 training episodes that ended for this reason.", "reason"
    ),
    "episode_figure": _gauge("Mean of a number in the final info of recent episodes.", "figure"),
    "evaluation_return": _gauge("Mean return in the latest evaluation."),
    "evaluation_return_std": _gauge("Standard deviation of the latest evaluation's returns."),
    "evaluation_win_rate": _gauge("Share of the latest evaluation's games that were won."),
    "best_evaluation_return": _gauge("Mean return in the best evaluation."),
    "random_return": _gauge("Mean return of random play."),
    "diagnosis": _gauge("1 for each likely reason why it is not learning, and else 0.", "cause"),
}

# What the broker works out about each member.
DERIVED_METRICS = {
    "weights_lag_versions": _gauge("Versions by which the member is behind the published policy."),
    "waiting_seconds": _counter("Time spent waiting for other roles."),
    "phase_seconds": _counter("Time spent in each phase.", "phase", PHASES),
    "phase_calls": _counter("Times that each phase has ended.", "phase", PHASES),
}

# What the broker hears of each Android device, from whichever actor holds it.
DEVICE_METRICS = {
    "device_leased": _gauge("1 while an actor holds the device.", "device"),
    "device_playing": _gauge("1 while the device is in an episode.", "device"),
    "device_parked": _gauge("1 while the device waits for a person.", "device"),
    "device_latency_seconds": _gauge("Recent mean time from a frame to its touch.", "device"),
    "device_frames": _counter("Frames received from the device.", "device"),
    "device_steps": _counter("Steps taken on the device.", "device"),
    "device_missed_deadlines": _counter("Steps that came a whole period late or more.", "device"),
    "device_readings": _counter("Readouts that have been read in play.", "device"),
    "device_unreliable_readings": _counter(
        "Readings that were uncertain or implausible.", "device"
    ),
    "device_reconnections": _counter("Times that the device was reconnected.", "device"),
    "device_game_restarts": _counter("Times that its game was started or restarted.", "device"),
    "device_restarts": _counter("Times that android.restart_command was run for it.", "device"),
}

# What an algorithm can record by name. Any other name is a label of `OWN`.
ALGORITHM_METRICS = {
    # The critic part
    "critic_loss": _gauge(
        "Cross-entropy for FlashSAC, quantile Huber loss for DQN, and else half the squared error."
    ),
    "twin_loss": _gauge("Half the squared TD error of each critic.", "twin", _TWINS),
    "critic_gradient_norm": _gauge("Norm of the critics' gradient before clipping."),
    "q_mean": _gauge("Mean predicted Q-value."),
    "q_min": _gauge("Lowest predicted Q-value in a batch."),
    "q_max": _gauge("Highest predicted Q-value in a batch."),
    "q_gap": _gauge("Mean absolute difference between the twin critics."),
    "q_target": _gauge("Mean of the targets that the critics are trained towards."),
    "td_error": _gauge("Mean absolute TD error."),
    "predicted_return": _gauge("Mean value that the critics give some recent steps."),
    "realised_return": _gauge("Mean discounted reward that followed those same steps."),
    "explained_variance": _gauge("PPO: the share of the returns' variance that V accounts for."),
    "epsilon": _gauge("DQN: the share of actions that actors take at random."),
    # The policy part
    "policy_loss": _gauge("The policy's loss."),
    "policy_gradient_norm": _gauge("Norm of the policy's gradient before clipping."),
    "entropy": _gauge("The policy's entropy in nats, for actions scaled to [-1, 1]."),
    "target_entropy": _gauge("The entropy that the temperature is tuned towards."),
    "temperature": _gauge("Weight of the entropy bonus."),
    "temperature_loss": _gauge("The temperature's loss."),
    "policy_kl": _gauge("PPO: how far the last rollout moved the policy, in nats."),
    "clipped_ratio": _gauge("PPO: the share of steps whose probability moved past algo.clip."),
    "importance_weight": _gauge("PPO: the mean V-trace weight, which is 1 without lag."),
    "action_mean": _gauge("Mean of the policy's actions, in [-1, 1].", "dimension", _DIMENSIONS),
    "action_std": _gauge("Standard deviation of the policy's actions.", "dimension", _DIMENSIONS),
    "action": Metric(
        "histogram", "The policy's actions, over all dimensions.", "le", _UNIT_BUCKETS
    ),
}

# Those of them that are drawn for people, with their titles.
PLOTTED = {
    "critic_loss": "Critic loss",
    "policy_loss": "Policy loss",
    "entropy": "Entropy",
    "critic_gradient_norm": "Critic gradient norm",
    "policy_gradient_norm": "Policy gradient norm",
    "predicted_return": "Value predicted",
}

# What members report.
MEMBER_METRICS = {
    "cpu_seconds": _counter("CPU time that the process has used."),
    "resident_memory_bytes": _gauge("Memory that the process holds."),
    # Actors
    "actor_steps": _counter("Steps that this actor has taken."),
    "outbox_bytes": _gauge("Experience that awaits the broker's acknowledgement."),
    "env_restarts": _counter("Environments that this actor has replaced."),
    "env_cpu_seconds": _counter("CPU time that the process with the environments has used."),
    "env_resident_memory_bytes": _gauge("Memory that the process with the environments holds."),
    "shield_steps": _counter(
        "Steps that the shield has decided in each way.", "mode", SHIELD_MODES
    ),
    "shield_certificate": _gauge("Mean certificate of the episodes under way, in reward units."),
    # Learners
    "skipped_updates": _counter("Updates left out because their loss was dangerous."),
    "snapshot_restores": _counter("Times that the learner restored its last good snapshot."),
    **ALGORITHM_METRICS,
    OWN: _gauge("Mean of a metric that an algorithm records under a name of its own.", "name"),
}

METRICS = (
    RUN_METRICS
    | GRAFANA_METRICS
    | POLICY_METRICS
    | DERIVED_METRICS
    | DEVICE_METRICS
    | MEMBER_METRICS
)
