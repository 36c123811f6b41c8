"""What a run leaves behind for other programs: its policy and its replay."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np

from rollcast.actors.policies import Policy
from rollcast.actors.shield.policy import Shield
from rollcast.actors.trained import trained
from rollcast.broker.storage import opening
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.broker.storage.selection import select
from rollcast.broker.storage.store import Store
from rollcast.shared.artefact import Artefact
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.errors import UserError
from rollcast.shared.rows import non_finite
from rollcast.shared.spaces import ActionCodec, Misfit, ObservationCodec
from rollcast.shared.spec import DEFAULT_POLICY

if TYPE_CHECKING:
    from rollcast.actors.network_policy import NetworkPolicy

log = logging.getLogger(__name__)

T = TypeVar("T")

Which = Literal["latest", "best"]

_THE_SLOT = np.zeros(1, np.int64)


class TrainedPolicy:
    """Acts in one environment, taking and giving that environment's own values."""

    checkpoint = ""  # which of its run's policies it is: "best", "latest" or "initial"
    steps = 0  # that the run had taken by then

    def __init__(self, artefact: Artefact, calf: CalfSettings | None = None) -> None:
        self._random = np.random.default_rng()
        self._policy = trained(artefact, calf or CalfSettings(), self._random)
        self._codec = ObservationCodec(artefact.blueprint.spec.observation)
        self._actions = ActionCodec(artefact.blueprint.spec.action)
        self.reset()

    def act(self, observation: Any, *, deterministic: bool = True) -> Any:
        """The most likely action, or a sampled one. A shield relaxes only for a sampled one."""
        try:
            flat = self._codec.flatten(observation)
        except Misfit as error:
            raise UserError(f"The policy cannot act: {error}") from None
        if faults := non_finite(flat):
            raise UserError(f"The policy cannot act: {min(faults)} holds NaN or infinity.")
        network: Policy | None = self._policy
        if isinstance(shield := self._policy, Shield):
            network, shield.relaxes = shield.agent, not deterministic
        cast("NetworkPolicy", network).random = None if deterministic else self._random
        return self._actions.own(self._policy.act(_THE_SLOT, flat).actions[0])

    def reset(self) -> None:
        """Call this at the start of each episode."""
        self._policy.reset(_THE_SLOT)


def load_policy(
    run_dir: str | Path,
    policy: str = DEFAULT_POLICY,
    *,
    checkpoint: Which | None = None,
    bare: bool = False,
) -> TrainedPolicy:
    """A run's policy: the one that evaluated best if there is one, and else the latest.

    If the run has a shield, the policy acts under it, unless it is asked for `bare`.
    """
    directory = RunDirectory.existing(run_dir)
    taken = select(directory, checkpoint)
    loaded = TrainedPolicy(
        named(taken.artefacts, policy), None if bare else directory.config().calf
    )
    loaded.checkpoint, loaded.steps = taken.checkpoint, taken.env_steps
    log.info("Loaded %s, of %s.", taken, run_dir)
    return loaded


def read_replay(run_dir: str | Path, policy: str = DEFAULT_POLICY) -> dict[str, Any]:
    """The transitions in a run's replay, oldest first, in the environment's own units.

    The keys are `observation`, `action`, `reward`, `next_observation` and `discount`. Rewards and
    discounts span the run's `algo.n_step`. A Dict or Tuple space gives dicts or tuples of arrays.
    """
    directory = RunDirectory.existing(run_dir)
    opening.examine(directory)
    config, spec = directory.config(), directory.identity().spec
    if spec is None:
        raise UserError(f"{run_dir} has no replay yet: no actor has joined it.")
    policy = named({name: name for name in spec.policies}, policy)
    codec, config = ObservationCodec(spec.policies[policy].observation), config.of(policy)
    buffer = Store.load(directory.replay, directory.config(), spec).buffers[policy]
    n_step = config.algo.n_step if isinstance(config.algo, OffPolicySettings) else 1
    transitions = buffer.transitions(
        buffer.all_transitions(), gamma=config.algo.gamma, n_step=n_step, stack=False
    )
    return {
        "observation": codec.nest(transitions.observation),
        "action": transitions.action,
        "reward": transitions.reward,
        "next_observation": codec.nest(transitions.next_observation),
        "discount": transitions.discount,
    }


def named(policies: Mapping[str, T], name: str) -> T:
    """`default` also stands for a run's only policy, whatever its name."""
    if name == DEFAULT_POLICY and len(policies) == 1:
        return next(iter(policies.values()))
    if name not in policies:
        raise UserError(f"The run has no policy called {name!r}. It has {', '.join(policies)}.")
    return policies[name]
