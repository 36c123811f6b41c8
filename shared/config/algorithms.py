"""The table of algorithms and their settings. It needs no torch, so that every role can read it."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, field_validator

from rollcast.shared.config.section import AnyCase, Real, Section, Whole
from rollcast.shared.errors import UserError
from rollcast.shared.spec import Spec


class SacSettings(Section):
    name: Annotated[Literal["sac"], AnyCase] = "sac"
    """The algorithm."""
    hidden: tuple[Annotated[Whole, Field(ge=1, le=8192)], ...] = Field(
        default=(256, 256), min_length=1, max_length=16
    )
    """Widths of the hidden layers, in the policy and in each critic."""
    batch_size: Whole = Field(default=256, ge=1, le=1 << 16)
    """Transitions in each update."""
    gamma: Real = Field(default=0.99, ge=0, le=1)
    """Discount per step."""
    n_step: Whole = Field(default=1, ge=1, le=1000)
    """Rewards summed before bootstrapping."""
    policy_lr: Real = Field(default=3e-4, gt=0)
    """Adam's learning rate for the policy."""
    critic_lr: Real = Field(default=1e-3, gt=0)
    """Adam's learning rate for the critics."""
    temperature_lr: Real = Field(default=1e-3, gt=0)
    """Adam's learning rate for the temperature."""
    tau: Real = Field(default=0.005, gt=0, le=1)
    """Share of the critics that each soft update mixes into their targets."""
    publish_tau: Real = Field(default=0.5, gt=0, le=1)
    """Share of the policy that each bundle mixes into what actors run; 1 turns averaging off."""
    warmup_steps: Whole = Field(default=1_000, ge=0)
    """Steps of uniformly random actions before learning starts."""
    updates_per_step: Real = Field(default=1.0, gt=0, le=1000)
    """Batches sampled for each step after the warm-up: the replay ratio."""
    critic_interval: Whole = Field(default=1, ge=1)
    """Update the critics on one batch in this many."""
    policy_interval: Whole = Field(default=1, ge=1)
    """Update the policy and the temperature on one batch in this many."""
    target_interval: Whole = Field(default=1, ge=1)
    """Soft-update the target critics on one batch in this many."""
    temperature: Real = Field(default=1.0, ge=0)
    """Weight of the entropy bonus: its fixed value, or where tuning starts."""
    tune_temperature: bool = True
    """Adjust the temperature so that the policy's entropy meets its target."""
    target_entropy: Annotated[Real | Literal["auto"], AnyCase] = "auto"
    """In nats, for actions scaled to [-1, 1]; "auto" is minus the size of an action."""
    log_std_bounds: tuple[Real, Real] = (-20.0, 2.0)
    """Lowest and highest log σ of the policy's Gaussian."""
    max_grad_norm: Real = Field(default=40.0, ge=0)
    """Gradients are scaled down to this norm; 0 turns clipping off."""
    loss_limit: Real = Field(default=1e12, gt=0)
    """An update is skipped if its loss is larger than this, or not finite."""
    noise: Annotated[Literal["none", "gaussian", "ou"], AnyCase] = "none"
    """Extra exploration noise: "none", "gaussian" or "ou" (Ornstein-Uhlenbeck)."""
    noise_scale: Real = Field(default=0.1, ge=0)
    """Standard deviation of the noise, as a share of half the action range."""
    normalize_observations: bool = False
    """Standardise Box observations by their running mean and variance."""
    reward_scale: Real = Field(default=1.0, gt=0)
    """Multiplies rewards for learning only; reported returns stay the environment's own."""

    @field_validator("log_std_bounds")
    @classmethod
    def _is_a_range(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not -50 <= bounds[0] < bounds[1] <= 20:
            raise ValueError("Input should be a lower and then a higher number, from -50 to 20")
        return bounds


AlgoSettings = SacSettings


@dataclass(frozen=True)
class Algorithm:
    action_spaces: tuple[str, ...]
    plan: Literal["replay"]  # how the broker feeds it
    module: str  # has `build_half`; only learners import it
    structure: tuple[str, ...]  # settings that stored weights depend on


ALGORITHMS = {
    "sac": Algorithm(
        action_spaces=("Box",),
        plan="replay",
        module="rollcast.learners.sac",
        structure=("name", "hidden", "normalize_observations"),
    ),
}


def require_fit(settings: AlgoSettings, spec: Spec) -> None:
    """Refuse an algorithm that cannot choose this environment's actions."""
    supported = ALGORITHMS[settings.name].action_spaces
    for policy in spec.policies.values():
        if policy.action.kind not in supported:
            raise UserError(
                f"algo.name: {settings.name} needs {' or '.join(supported)} actions, and this "
                f"environment's are {policy.action.kind}. Choose an environment with such "
                "actions, or wrap this one."
            )
        most = policy.action.size * math.log(2)  # that of uniform actions
        if settings.target_entropy != "auto" and settings.target_entropy >= most:
            raise UserError(
                f"algo.target_entropy cannot be {settings.target_entropy:g}: no policy with these "
                f"actions reaches {most:.3g}. Lower it, or leave it at auto."
            )
