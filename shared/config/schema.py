"""The config of a run: every key, its default and its line of help."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    SerializeAsAny,
    ValidationError,
    field_validator,
    model_validator,
)

from rollcast.shared.code.user_code import suggest
from rollcast.shared.config import android as android_section
from rollcast.shared.config import sb3_keys
from rollcast.shared.config.algo_settings import AlgoSettings, OffPolicySettings, SacSettings
from rollcast.shared.config.algorithms import (
    ALGORITHMS,
    STAND_INS,
    Declaration,
    declaration_of,
    title_of,
)
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.config.browser import BrowserSettings
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.config.env_kinds import EnvKind, kind_of
from rollcast.shared.config.section import AnyCase, Arguments, Real, Section, Whole
from rollcast.shared.config.teams import (
    CurriculumSettings,
    PlainName,
    Player,
    PolicySettings,
    SelfPlaySettings,
)
from rollcast.shared.records import first_problem

MAX_ACTORS = 1024  # that a launcher starts
# Three rollouts may be held at once, and every second row may begin an episode.
ROWS_PER_ROLLOUT_STEP = 6

ENDLESS_EPISODES_CURE = (
    "Give episodes a time limit: --set env.kwargs.max_episode_steps=1000 for a Gymnasium id, or "
    "gymnasium.wrappers.TimeLimit round your own. For a task with no end, lower "
    "eval.max_episode_steps."
)

Off = Literal["off"]


class EnvSettings(Section):
    model_config = ConfigDict(allow_inf_nan=True)  # some environments take infinite bounds

    id: str = Field(default="Pendulum-v1", min_length=1)
    """A registered id, `package.module:factory`, `file.py:factory`, `android` or `browser`."""
    kwargs: Arguments = {}
    """Keyword arguments for the environment: numbers, text, booleans, lists and tables."""
    step_timeout: Real = Field(default=30.0, gt=0, le=1e9)
    """Seconds that a step or a reset may take before the environment is replaced."""
    realtime: bool = False
    """The environment cannot wait: its actor is never held back, and evaluates it too."""
    frame_stack: Whole = Field(default=1, ge=1, le=32)
    """The policy sees this many of the latest images, or of each Box if there is no image."""
    action_history: Whole = Field(default=0, ge=0, le=32)
    """The policy sees this many of its own latest actions, to cover a delay. On Android, 4."""
    action_masks: bool = True
    """Keep to the environment's `action_mask`, if it has one."""

    @property
    def history(self) -> dict[str, int]:
        """As a policy's spec has it."""
        return {"frames": self.frame_stack, "action_history": self.action_history}

    @property
    def is_users_code(self) -> bool:
        return ":" in self.id

    @property
    def may_drive_equipment(self) -> bool:
        """A library's own ids are all simulators."""
        return self.realtime and self.is_users_code

    @model_validator(mode="before")
    @classmethod
    def _devices_cannot_wait(cls, table: Any) -> Any:
        names_android = isinstance(table, dict) and table.get("id") == android_section.ENV_ID
        return table | {"realtime": True} if names_android else table


class ReplaySettings(Section):
    capacity: Whole = Field(default=1_000_000, ge=2)
    """Rows that replay holds: one for each step, and one for each episode's first observation."""
    prioritized: bool = False
    """Sample transitions by the size of their TD error."""
    alpha: Real = Field(default=0.6, ge=0, le=1)
    """Exponent of the priorities; 0 is uniform."""
    beta: Real = Field(default=0.4, ge=0, le=1)
    """Exponent of the importance weights at the start; it rises to 1 over the run."""


class DemoSettings(Section):
    path: str = ""
    """Demonstrations or a Minari dataset on the broker's host, to mix into off-policy batches."""
    share: Real = Field(default=0.25, gt=0, lt=1)
    """The share of each batch that comes from them, and from a person's corrections."""


class InitSettings(Section):
    policy: str = ""
    """The directory of an earlier run, or of `rollcast pretrain`, whose policy to start from."""
    checkpoint: Annotated[Literal["auto", "latest", "best"] | Whole, AnyCase] = "auto"
    """Which of that run's policies: `latest`, `best`, a step, or `auto` for the best if any."""
    hold_steps: Whole = Field(default=3_000, ge=0)
    """That policy is left as it is for this many steps, while the new critics learn its value."""
    pull_steps: Whole = Field(default=5_000, ge=0)
    """Off-policy, a pull towards its actions then halves every this many steps; 0 turns it off."""


class LogSettings(Section):
    tensorboard: bool = False
    """Also write returns and metrics for TensorBoard, in the run directory."""


class ActorSettings(Section):
    count: Whole = Field(default=2, ge=0, le=MAX_ACTORS)
    """Actors that `rollcast train` starts; more may join by hand."""
    envs: Whole = Field(default=1, ge=1, le=1 << 14)
    """Environments per actor, stepped as one batch. Android devices are shared out instead."""


class EvalSettings(Section):
    interval: Whole = Field(default=2_500, ge=0)
    """Training steps between evaluations; 0 turns them off."""
    episodes: Whole = Field(default=10, ge=1, le=10_000)
    """Episodes in each evaluation."""
    max_episode_steps: Whole = Field(default=100_000, ge=1)
    """An evaluation episode is cut off after this many steps."""
    stage: str = ""
    """The stage of the curriculum that evaluations play; by default the first."""


class CheckpointSettings(Section):
    interval: Real = Field(default=30.0, gt=0)
    """Seconds between checkpoints."""
    keep: Whole = Field(default=3, ge=2)
    """Checkpoints kept, besides the best policy."""
    keep_evaluated: Whole = Field(default=24, ge=0, le=10_000)
    """Evaluated policies kept, spread over the run, to be loaded by their step."""


class StopSettings(Section):
    mean_return: Annotated[Real | Off, AnyCase] = "off"
    """The run finishes once an evaluation reaches this."""
    patience: Annotated[Annotated[Whole, Field(ge=1)] | Off, AnyCase] = "off"
    """The run finishes after this many evaluations in a row without a new highest return."""
    seconds: Annotated[Annotated[Real, Field(gt=0)] | Off, AnyCase] = "off"
    """The run finishes once it has trained for this long, over all its starts."""


class Config(Section):
    seed: Whole = Field(default=0, ge=0)
    """Every random stream of the run is derived from it."""
    steps: Whole = Field(default=20_000, ge=1)
    """Training steps in the whole run, over all actors."""
    env: EnvSettings = EnvSettings()
    android: AndroidSettings = AndroidSettings()
    browser: BrowserSettings = BrowserSettings()
    algo: SerializeAsAny[AlgoSettings] = SacSettings()
    policies: dict[PlainName, PolicySettings] = Field(default={}, max_length=64)
    """For several agents: a table for each policy, with `agents`, `player` or its own `algo`."""
    curriculum: CurriculumSettings = CurriculumSettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    calf: CalfSettings = CalfSettings()
    replay: ReplaySettings = ReplaySettings()
    demos: DemoSettings = DemoSettings()
    init: InitSettings = InitSettings()
    actors: ActorSettings = ActorSettings()
    eval: EvalSettings = EvalSettings()
    stop: StopSettings = StopSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    logs: LogSettings = LogSettings()

    @property
    def algorithm(self) -> Declaration:
        return declaration_of(self.algo)

    @property
    def algo_title(self) -> str:
        return title_of(self.algo.name)

    @property
    def env_kind(self) -> EnvKind:
        return kind_of(self)

    @property
    def eval_stage(self) -> int:
        return self.curriculum.names.index(self.eval.stage) if self.eval.stage else 0

    @property
    def opponents_by_stage(self) -> list[dict[str, Player]]:
        """For each stage, the player of each side that does not learn in it.

        A run with no curriculum has one stage.
        """
        frozen = {name: own.player for name, own in self.policies.items() if own.player}
        opponents = [stage.opponents for stage in self.curriculum.stages] or [{}]
        return [
            {side: Player.of(text) for side, text in (frozen | each).items()} for each in opponents
        ]

    def of(self, policy: str) -> "Config":
        """The config with that policy's own settings in `algo`."""
        if policy not in self.policies:
            return self
        shared, own = self.algo.model_dump(), self.policies[policy].algo
        for follower, leader in self.algorithm.follows.items():
            if shared[follower] == shared[leader]:
                shared[follower] = own.get(leader, shared[leader])
        algo = self.algo.model_validate(shared | own)
        return self.model_copy(update={"algo": algo})

    @field_validator("algo", mode="before")
    @classmethod
    def _as_its_algorithms(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if "declaration" in table:
            return STAND_INS[table["declaration"]["data"]].model_validate(table)
        return ALGORITHMS[table.get("name", "sac")].settings.model_validate(table)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        self.env_kind.require_settings()
        if self.eval.stage not in ("", *self.curriculum.names):
            known = ", ".join(self.curriculum.names) or "none"
            raise ValueError(f"There is no stage {self.eval.stage!r:.80}. The stages: {known}.")
        for key in ("mean_return", "patience"):
            if getattr(self.stop, key) != "off" and not self.eval.interval:
                raise ValueError(f"stop.{key} needs evaluations, and eval.interval is 0. Raise it.")
        self._require_capacity()
        for name in self.policies:
            self._require_own_settings(name)
        if self.calf.is_on:
            self._require_a_critic_for_actors()
        return self

    def _require_a_critic_for_actors(self) -> None:
        if not isinstance(self.algo, OffPolicySettings):
            raise ValueError(
                f"calf.nominal: the shield needs a Q-function, and {self.algo.name} has none. "
                'Use an off-policy algorithm, or set calf.nominal = "".'
            )
        if any(self.of(policy).algo.memory != "none" for policy in ("", *self.policies)):
            raise ValueError(
                "calf.nominal: the shield's guarantee needs a critic of the present state alone. "
                "Leave out algo.memory, or use env.frame_stack."
            )
        if any(self.of(policy).algo.global_state for policy in ("", *self.policies)):
            raise ValueError(
                "calf.nominal: the shield's critic sees only what the agent does. "
                "Leave out algo.global_state."
            )

    def _require_own_settings(self, policy: str) -> None:
        prefix, known = f"policies.{policy}.algo", self.algorithm.keys
        for key in self.policies[policy].algo:
            if key == "name":
                raise ValueError(f"{prefix}.name: one algorithm serves a run. Set algo.name.")
            if key not in known:
                advice = sb3_keys.advice_for(key) or suggest(key, known)
                advice = advice or "`rollcast config` lists them."
                raise ValueError(f"{prefix}.{key} is no setting of {self.algo.name}. {advice}")
        try:
            self.of(policy)._require_capacity()
        except ValidationError as error:
            raise ValueError(f"{prefix}.{first_problem(error)}") from None

    def _require_capacity(self) -> None:
        algo = self.algo
        needs = {"algo.batch_size": algo.batch_size, "actors.envs": 2 * self.actors.envs}
        if isinstance(algo, OffPolicySettings):
            needs |= {"algo.warmup_steps": algo.warmup_steps, "algo.n_step": algo.n_step}
        else:
            needs["algo.rollout_steps"] = ROWS_PER_ROLLOUT_STEP * algo.rollout_steps
            if self.replay.prioritized or self.demos.path:
                key = "replay.prioritized" if self.replay.prioritized else "demos.path"
                raise ValueError(
                    f"{key} is for off-policy algorithms, and {algo.name} learns only from its own "
                    "newest steps. Leave it out. (`rollcast pretrain` clones demonstrations.)"
                )
        for key, rows in needs.items():
            if self.replay.capacity < rows:
                raise ValueError(
                    f"replay.capacity is {self.replay.capacity}, but {key} needs {rows} rows. "
                    f"Raise replay.capacity or lower {key}."
                )
