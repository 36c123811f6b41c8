"""The `[algo]` section, for each algorithm."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rollcast.shared.config.section import AnyCase, Real, Section, Whole, as_number
from rollcast.shared.data.artefact import Cnn, Memory, Scaling, Torso
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.data.windows import SEQUENCE_STEPS
from rollcast.shared.errors import UserError

MAX_ROLLOUT_STEPS = 1 << 20
_MAX_UPDATES = 1 << 20  # on one bundle

Schedule = Annotated[Literal["constant", "linear"], AnyCase]


class CommonSettings(Section):
    # Its algorithm's defaults for any keys of the config, and more for starting from a policy.
    defaults: ClassVar[Mapping[str, Any]] = {}
    fine_tuning: ClassVar[Mapping[str, Any]] = {}
    follows: ClassVar[Mapping[str, str]] = {}  # fields whose default is another field's value
    scales_by_returns: ClassVar[bool] = False  # for a critic whose values have a fixed range

    name: str = ""
    """flashsac, dqn, sac, td3, ppo or `file.py:Class`. By default, the first that fits."""
    hidden: tuple[Annotated[Whole, Field(ge=1, le=8192)], ...] = Field(
        default=(256, 256), min_length=1, max_length=16
    )
    """Widths of the hidden layers, or of FlashSAC's blocks, which are halved for its policy."""
    torso: Annotated[Torso, AnyCase] = "mlp"
    """The policy's hidden layers: `mlp`, `layer_norm`, or `residual` blocks with batch norm."""
    cnn: Annotated[Cnn, AnyCase] = "squeezed"
    """For images: `nature`, `impala`, or the Nature CNN `squeezed` to 64 features."""
    encoder: str = Field(default="auto", min_length=1)
    """`auto` (by the observation space), `flat` (every array end to end), or an import path."""
    attention_width: Whole = Field(default=64, ge=4, le=1024, multiple_of=4)
    """Width of the attention over each set of entities."""
    attention_layers: Whole = Field(default=0, ge=0, le=16)
    """Layers in which the entities of a set attend to each other."""
    memory: Annotated[Memory, AnyCase] = "none"
    """`gru` lets the policy remember what it has seen and done in an episode; or `none`."""
    memory_width: Whole = Field(default=64, ge=1, le=4096)
    """Width of the GRU."""
    burn_in: Whole = Field(default=24, ge=1, le=1000)
    """With memory, steps that are replayed before those that are trained on: how far it reaches."""
    batch_size: Whole = Field(default=256, ge=1, le=1 << 16)
    """Transitions in each update."""
    gamma: Real = Field(default=0.99, ge=0, le=1)
    """Discount per step."""
    policy_lr: Real = Field(default=3e-4, gt=0)
    """Adam's learning rate for the policy."""
    critic_lr: Real = Field(default=1e-3, gt=0)
    """Adam's learning rate for the critics."""
    max_grad_norm: Real = Field(default=0.0, ge=0)
    """Gradients are scaled down to this norm; 0 turns clipping off."""
    loss_limit: Real = Field(default=1e12, gt=0)
    """An update is skipped if its loss is larger than this, or not finite."""
    bfloat16: bool = False
    """Learners run convolutions and other large layers in bfloat16, if their hardware has it."""
    normalize_observations: bool = True
    """Standardise Box observations, entities included, by their running mean and spread."""
    scaling: Annotated[Scaling, AnyCase] = "measured"
    """`measured`, or the `fixed` rules that runs of format 1 and 2 keep, such as bytes / 255."""
    global_state: bool = False
    """The critics also see the `state()` of a PettingZoo environment. The policy never does."""
    reward_scale: Annotated[Annotated[Real, Field(gt=0)] | Literal["auto"], AnyCase] = "auto"
    """Multiplies rewards for learning only. `auto` measures them, to take out their units."""

    @property
    def steps_per_sample(self) -> int:
        """About how many steps a batch holds for each that it trains on."""
        return 1 if self.memory == "none" else 1 + math.ceil(self.burn_in / SEQUENCE_STEPS)

    def require_fit(self, spec: PolicySpec) -> None:
        """Refuse values that this policy's spaces rule out."""

    @field_validator("*", mode="before")
    @classmethod
    def _read_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        """So that a user's plain `int` or `float` is read as rollcast's own numbers are."""
        field = cls.model_fields.get(str(info.field_name))
        return as_number(value) if field and field.annotation in (int, float) else value

    @field_validator("encoder")
    @classmethod
    def _is_an_encoder(cls, encoder: str) -> str:
        if ":" in encoder:
            return encoder
        if encoder.strip().lower() not in ("auto", "flat"):
            raise ValueError("Input should be auto, flat, package.module:Class or file.py:Class")
        return encoder.strip().lower()


class OffPolicySettings(CommonSettings):
    """Of an algorithm that learns from replay."""

    n_step: Whole = Field(default=1, ge=1, le=1000)
    """Rewards summed before bootstrapping."""
    tau: Real = Field(default=0.005, gt=0, le=1)
    """Share of a network that each soft update mixes into its target."""
    publish_tau: Real = Field(default=0.5, gt=0, le=1)
    """Share of the policy that each bundle mixes into what actors run; 1 turns averaging off."""
    warmup_steps: Whole = Field(default=1_000, ge=0)
    """Steps before learning starts: random ones, unless the run starts from a policy."""
    updates_per_step: Real = Field(default=1.0, gt=0, le=1000)
    """Batches sampled for each step after the warm-up: the replay ratio."""
    critic_interval: Whole = Field(default=1, ge=1)
    """Update the critics on one batch in this many."""
    policy_interval: Whole = Field(default=1, ge=1)
    """Update the policy on one batch in this many."""
    target_interval: Whole = Field(default=1, ge=1)
    """Soft-update the targets on one batch in this many. TD3's is its `algo.policy_interval`."""
    noise: Annotated[Literal["none", "gaussian", "ou"], AnyCase] = "none"
    """Exploration noise for Box actions: "none", "gaussian" or "ou" (Ornstein-Uhlenbeck)."""
    noise_scale: Real = Field(default=0.1, ge=0)
    """Standard deviation of the noise, as a share of half the action range."""
    random_shift: Whole = Field(default=4, ge=0, le=32)
    """Sampled images are shifted at random by up to this many pixels; 0 turns that off."""

    def require_fit(self, spec: PolicySpec) -> None:
        if self.noise != "none" and spec.action.choices:
            raise UserError(
                f'algo.noise cannot be added to {spec.action.kind} actions. Set it to "none".'
            )

    @model_validator(mode="after")
    def _holds_whole_sequences(self) -> Self:
        if self.memory != "none" and self.batch_size % SEQUENCE_STEPS:
            raise ValueError(
                f"algo.batch_size: with memory, a batch is made of sequences of {SEQUENCE_STEPS} "
                "steps. Make it a multiple of that."
            )
        return self


class OnPolicySettings(CommonSettings):
    """Of an algorithm that learns from each rollout once."""

    rollout_steps: Whole = Field(default=1_024, ge=2, le=MAX_ROLLOUT_STEPS)
    """Steps that are learnt from together, once. The default grows to 32 for each environment."""
    max_lag: Whole = Field(default=3, ge=0)
    """Steps from a policy more versions old than this are left out; 0 makes PPO synchronous."""


AlgoSettings = OffPolicySettings | OnPolicySettings  # or a subclass of either


class SacSettings(OffPolicySettings):
    fine_tuning = {"algo.temperature": 0.05}

    name: str = "sac"
    temperature: Real = Field(default=1.0, ge=0)
    """Weight of the entropy bonus: where tuning starts, or its fixed value in reward units."""
    tune_temperature: bool = True
    """Adjust the temperature so that the policy's entropy meets its target."""
    temperature_lr: Real = Field(default=1e-3, gt=0)
    """Adam's learning rate for the temperature."""
    target_entropy: Annotated[Real | Literal["auto"], AnyCase] = "auto"
    """In nats, for a Box scaled to [-1, 1]. `auto` follows from the number of actions."""
    log_std_bounds: tuple[Real, Real] = (-20.0, 2.0)
    """Lowest and highest log σ of the policy's Gaussian."""

    def require_fit(self, spec: PolicySpec) -> None:
        super().require_fit(spec)
        action = spec.action
        # The most is that of uniform actions.
        most = action.numbers * math.log(2) or math.log(action.choices[0])
        if self.target_entropy != "auto" and self.target_entropy >= most:
            raise UserError(
                f"algo.target_entropy cannot be {self.target_entropy:g}: no policy with "
                f"these actions reaches {most:.3g}. Lower it, or leave it at auto."
            )

    @field_validator("log_std_bounds")
    @classmethod
    def _is_a_range(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not -50 <= bounds[0] < bounds[1] <= 20:
            raise ValueError("Input should be a lower and then a higher number, from -50 to 20")
        return bounds

    @model_validator(mode="after")
    def _can_be_tuned(self) -> Self:
        if self.tune_temperature and self.temperature == 0:
            raise ValueError(
                "algo.temperature cannot be tuned from 0. "
                "Raise it, or set algo.tune_temperature = false."
            )
        return self


FinalLrScale = Annotated[Real, Field(ge=0, le=1)]


class FlashSacSettings(SacSettings):
    defaults = {
        "algo.hidden": [128, 128],
        "algo.bfloat16": True,
        "algo.torso": "residual",
        "algo.critic_lr": 3e-4,
        "algo.tau": 0.01,
        "algo.publish_tau": 1.0,  # an average of the weights would not match their statistics
        "algo.policy_interval": 2,
        "algo.temperature": 0.01,
        "algo.log_std_bounds": [-10.0, 2.0],
    }
    fine_tuning = {}
    scales_by_returns = True

    name: str = "flashsac"
    final_lr_scale: FinalLrScale = 0.5
    """Learning rates fall along a cosine, to this share of their settings at the run's end."""
    noise_hold: Whole = Field(default=16, ge=1, le=1000)
    """Actors keep each draw of the policy's noise for up to this many steps."""

    @model_validator(mode="after")
    def _suits_its_critics(self) -> Self:
        if self.reward_scale != "auto":
            raise ValueError(
                "algo.reward_scale: FlashSAC's values have a fixed range, so it must scale rewards "
                "itself. Leave that setting out, or use --algo sac."
            )
        if self.batch_size < 2:
            raise ValueError("algo.batch_size: FlashSAC's batch norm needs at least 2.")
        return self


class DqnSettings(OffPolicySettings):
    defaults = {
        "algo.hidden": [128, 128],
        "algo.bfloat16": True,
        "algo.torso": "layer_norm",
        "algo.cnn": "nature",
        "algo.batch_size": 128,
        "algo.updates_per_step": 0.5,
        "algo.n_step": 3,
        "algo.tau": 0.01,
        "algo.publish_tau": 0.1,
        "algo.max_grad_norm": 10.0,
        "replay.prioritized": True,
        "replay.alpha": 0.2,
    }
    fine_tuning = {"algo.exploration_steps": 0}

    name: str = "dqn"
    final_lr_scale: FinalLrScale = 0.1
    """Learning rates fall along a cosine, to this share of their settings at the run's end."""
    epsilon: Real = Field(default=0.01, ge=0, le=1)
    """The share of actions that are random, once `algo.exploration_steps` are over."""
    exploration_steps: Whole = Field(default=10_000, ge=0)
    """Steps over which that share falls in a line from 1."""

    def epsilon_at(self, env_steps: int) -> float:
        left = max(0.0, 1 - env_steps / self.exploration_steps) if self.exploration_steps else 0.0
        return self.epsilon + (1 - self.epsilon) * left

    @model_validator(mode="after")
    def _has_no_other_critic(self) -> Self:
        if self.global_state:
            raise ValueError(
                "algo.global_state: DQN's critic is its policy, so it can see no more than the "
                "agent does. Leave that setting out, or use --algo sac or ppo."
            )
        return self


class Td3Settings(OffPolicySettings):
    defaults = {"algo.policy_interval": 2, "algo.policy_lr": 1e-3, "algo.noise": "gaussian"}
    follows = {"target_interval": "policy_interval"}

    name: str = "td3"
    target_noise: Real = Field(default=0.2, ge=0)
    """Standard deviation of the noise that smooths targets, as a share of half the action range."""
    target_noise_clip: Real = Field(default=0.5, ge=0)
    """The most that this noise moves an action."""


class PpoSettings(OnPolicySettings):
    defaults = {
        "algo.hidden": [64, 64],
        "algo.batch_size": 128,
        "algo.max_grad_norm": 0.5,
        "replay.capacity": 100_000,
        "eval.interval": 10_000,
    }

    name: str = "ppo"
    epochs: Whole = Field(default=10, ge=1, le=1000)
    """Passes over each rollout."""
    gae_lambda: Real = Field(default=0.95, ge=0, le=1)
    """λ of generalised advantage estimation."""
    clip: Real = Field(default=0.2, gt=0)
    """How far from 1 the ratio of new to old probabilities may usefully move."""
    entropy_bonus: Real = Field(default=0.0, ge=0)
    """Weight of the policy's entropy in its objective."""
    lr_schedule: Schedule = "linear"
    """`linear` takes both learning rates down to 0 over the run; or `constant`."""
    clip_schedule: Schedule = "constant"
    """`linear` takes `algo.clip` down to 0 over the run; or `constant`."""

    @model_validator(mode="after")
    def _fits_in_a_rollout(self) -> Self:
        if self.batch_size > self.rollout_steps:
            raise ValueError(
                f"algo.batch_size ({self.batch_size}) is more than algo.rollout_steps "
                f"({self.rollout_steps}). Lower the one, or raise the other."
            )
        if self.epochs * (self.rollout_steps // self.batch_size) > _MAX_UPDATES:
            raise ValueError(
                f"A rollout would take over {_MAX_UPDATES:,} updates. "
                "Raise algo.batch_size, or lower algo.epochs."
            )
        return self
