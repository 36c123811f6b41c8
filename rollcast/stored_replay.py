"""`read_replay`: the transitions that a run has stored, for other programs."""

from pathlib import Path
from typing import Any

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.storage import opening
from rollcast.broker.storage.store import Store
from rollcast.shared.config.algo_settings import DqnSettings, FlashSacSettings, OffPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import DEFAULT_POLICY, PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import named


def read_replay(run_dir: str | Path, policy: str = DEFAULT_POLICY) -> dict[str, Any]:
    """The transitions in a run's replay, oldest first, in the environment's own units.

    The keys are `observation`, `action`, `reward`, `next_observation` and `discount`. Rewards and
    discounts span `algo.n_step` steps, if its user set that. A Dict or Tuple space gives dicts or
    tuples of arrays. Masks that are not in the observation are `action_mask` and
    `next_action_mask`.
    """
    directory = RunDirectory.existing(run_dir)
    policy, own, buffer = replay_of(directory, policy)
    config, codec = directory.config().of(policy), ObservationCodec(own.observation)
    n_step = _n_step(config, policy, directory.identity().given)
    transitions = buffer.transitions(
        buffer.all_transitions(), gamma=config.algo.gamma, n_step=n_step, stack=False
    )
    found = {
        "observation": codec.nest(transitions.observation),
        "action": own.action_layout.nest(transitions.action),
        "reward": transitions.reward,
        "next_observation": codec.nest(transitions.next_observation),
        "discount": transitions.discount,
    }
    for name in own.given_mask:
        found[name] = transitions.observation[name]
        found[f"next_{name}"] = transitions.next_observation[name]
    return found


def replay_of(directory: RunDirectory, policy: str) -> tuple[str, PolicySpec, ReplayBuffer]:
    """With the policy's own name, for which `default` may stand."""
    opening.examine(directory)
    if (spec := directory.identity().spec) is None:
        raise UserError(f"{directory.path} has no replay yet: no actor has joined it.")
    policy = named({name: name for name in spec.policies}, policy)
    store = Store.load(directory.replay, directory.config(), spec)
    return policy, spec.policies[policy], store.buffers[policy]


def _n_step(config: Config, policy: str, given: list[str]) -> int:
    """The default algorithms choose their own, which must not change what a program reads."""
    is_given = not {"algo.n_step", f"policies.{policy}.algo.n_step"}.isdisjoint(given)
    is_chosen = isinstance(config.algo, FlashSacSettings | DqnSettings) and not is_given
    return config.algo.n_step if isinstance(config.algo, OffPolicySettings) and not is_chosen else 1
