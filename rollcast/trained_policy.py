"""`load_policy`: a run's policy, for other programs."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from rollcast.actors.policies.base import Policy
from rollcast.actors.policies.loading import trained
from rollcast.actors.shield.policy import Shield
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.rows import non_finite
from rollcast.shared.data.spaces import ObservationCodec, SpaceMismatch
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import named, select

if TYPE_CHECKING:
    from rollcast.actors.policies.network import NetworkPolicy

log = logging.getLogger(__name__)

Which = Literal["latest", "best"] | int

_THE_SLOT = np.zeros(1, np.int64)


class TrainedPolicy:
    """What `load_policy` returns. It acts in one environment, in that environment's own units.

    Attributes:
        checkpoint: Which of its run's policies it is: `best`, `latest`, `evaluated` or `initial`.
        steps: The training steps that the run had taken by then.
    """

    checkpoint = ""
    steps = 0

    def __init__(self, artefact: Artefact, calf: CalfSettings | None = None) -> None:
        self._random = np.random.default_rng()
        self._policy = trained(artefact, calf or CalfSettings(), self._random)
        self._spec = spec = artefact.architecture.spec
        self._codec, self._masks = ObservationCodec(spec.observation), Masks(spec)
        self._actions = spec.action_layout
        self.reset()

    def act(self, observation: Any, action_mask: Any = None, *, deterministic: bool = True) -> Any:
        """The most likely action, or a sampled one. A shield relaxes only for a sampled one.

        `action_mask` is for an environment that gives one in `info`, or from `action_masks()`.
        """
        try:
            flat = self._flattened(observation, action_mask)
        except SpaceMismatch as error:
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

    def _flattened(self, observation: Any, mask: Any) -> Array:
        flat = self._codec.fill(np.zeros(1, self._spec.dtype), observation)
        if self._spec.given_mask:
            if mask is None:  # it has learnt nothing of illegal actions, and may well prefer them
                raise SpaceMismatch(
                    "it was trained with action masks, so give it the environment's, as in "
                    'act(observation, action_mask=info["action_mask"]).'
                )
            self._masks.fill(flat, mask)
        elif mask is not None and not self._spec.action_mask:
            raise SpaceMismatch("it was trained without action masks. Leave out action_mask.")
        elif mask is not None and not self._masks.is_same(flat, mask):
            raise SpaceMismatch("action_mask differs from the observation's own. Leave it out.")
        self._masks.require_a_choice(flat)
        return flat


def load_policy(
    run_dir: str | Path,
    policy: str = DEFAULT_POLICY,
    *,
    checkpoint: Which | None = None,
    bare: bool = False,
) -> TrainedPolicy:
    """Load a run's policy. The run may be live or over.

    Args:
        run_dir: The run directory.
        policy: Which policy, in a run that has several.
        checkpoint: `"best"`, `"latest"` or the step of an evaluation. By default it is the best if
            one has been evaluated, and otherwise the latest.
        bare: Leave out the run's shield, if it has one.
    """
    directory = RunDirectory.existing(run_dir)
    taken = select(directory, checkpoint)
    loaded = TrainedPolicy(
        named(taken.artefacts, policy), None if bare else directory.config().calf
    )
    loaded.checkpoint, loaded.steps = taken.checkpoint, taken.env_steps
    log.info("Loaded %s, of %s.", taken, run_dir)
    return loaded
