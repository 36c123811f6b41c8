"""The table of algorithms. It needs no torch, so that every role can read it."""

import math
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from rollcast.shared.config.algo_settings import (
    AlgoSettings,
    OffPolicySettings,
    PpoSettings,
    SacSettings,
    Td3Settings,
)
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.errors import UserError
from rollcast.shared.records import PARTS, PartName

DEFAULT = "sac"

# Settings that stored weights depend on.
STRUCTURE = ("hidden", "encoder", "attention_width", "normalize_observations", "scaling")


@dataclass(frozen=True)
class Algorithm:
    settings: type[AlgoSettings]
    heads: dict[str, str]  # for each kind of action space that it can choose in
    data: Literal["replay", "rollouts"]  # how the broker feeds it
    path: str  # of its class, which only learners import
    defaults: dict[str, Any] = field(default_factory=dict)  # where they are not the schema's
    fine_tuning: dict[str, Any] = field(default_factory=dict)  # more, to start from a policy
    parts: tuple[PartName, ...] = PARTS  # by the learner that trains each; the last publishes

    @property
    def extras(self) -> tuple[str, ...]:
        """What each row must say of the policy that chose its action."""
        return ("log_pi", "version") if self.data == "rollouts" else ()


ALGORITHMS = {
    "sac": Algorithm(
        SacSettings,
        heads={"Box": "gaussian", "Discrete": "categorical"},
        data="replay",
        path="rollcast.learners.algorithms.sac:Sac",
        fine_tuning={"algo.temperature": 0.05},
    ),
    "td3": Algorithm(
        Td3Settings,
        heads={"Box": "deterministic"},
        data="replay",
        path="rollcast.learners.algorithms.td3:Td3",
        defaults={"algo.policy_interval": 2, "algo.policy_lr": 1e-3, "algo.noise": "gaussian"},
    ),
    "ppo": Algorithm(
        PpoSettings,
        heads={
            "Box": "clipped",
            "Discrete": "categorical",
            "MultiDiscrete": "categorical",
            "MultiBinary": "categorical",
        },
        data="rollouts",
        path="rollcast.learners.algorithms.ppo:Ppo",
        defaults={
            "algo.hidden": (64, 64),
            "algo.batch_size": 128,
            "algo.max_grad_norm": 0.5,
            "replay.capacity": 100_000,
            "eval.interval": 10_000,
        },
    ),
}


def is_same_structure(one: object, other: object) -> bool:
    """For values of those settings. An encoder's file may have moved."""
    if isinstance(one, str) and isinstance(other, str):
        return PurePath(one).name == PurePath(other).name
    return one == other


def fitting(spec: Spec) -> list[str]:
    """The algorithms that can choose this environment's actions, the default first."""
    kinds = {policy.action.kind for policy in spec.policies.values()}
    return [name for name, algorithm in ALGORITHMS.items() if kinds <= algorithm.heads.keys()]


def require_fit(settings: AlgoSettings, spec: Spec, policy: str) -> None:
    """Refuse settings that this policy's actions rule out."""
    action = spec.policies[policy].action
    if action.kind not in ALGORITHMS[settings.name].heads:
        raise UserError(
            f"algo.name: {settings.name} cannot choose this environment's {action.kind} "
            f"actions. Use {' or '.join(fitting(spec))}."
        )
    is_noisy = isinstance(settings, OffPolicySettings) and settings.noise != "none"
    if is_noisy and action.choices:
        raise UserError(f'algo.noise cannot be added to {action.kind} actions. Set it to "none".')
    if isinstance(settings, SacSettings) and settings.target_entropy != "auto":
        # The most is that of uniform actions.
        most = math.log(action.choices[0]) if action.choices else action.size * math.log(2)
        if settings.target_entropy >= most:
            raise UserError(
                f"algo.target_entropy cannot be {settings.target_entropy:g}: no policy with "
                f"these actions reaches {most:.3g}. Lower it, or leave it at auto."
            )


def architecture_for(settings: AlgoSettings, spec: PolicySpec) -> Architecture:
    encoder = settings.encoder
    if encoder == "auto":
        encoder = "composite" if spec.images or spec.sets else "flat"
    return Architecture(
        spec=spec,
        encoder=encoder,
        head=ALGORITHMS[settings.name].heads[spec.action.kind],
        **settings.model_dump(include={*STRUCTURE, "log_std_bounds"} - {"encoder"}),
    )
