"""The shield: takes the agent's action if the critic certifies it, and else the nominal one."""

import numpy as np

from rollcast.actors.policies.base import Decision, Policy
from rollcast.actors.policies.history import History
from rollcast.actors.policies.scripted import scripted
from rollcast.actors.shield import rule
from rollcast.actors.shield.critics import Critic, Critics
from rollcast.actors.shield.goal import GoalFunction
from rollcast.actors.shield.rule import ShieldMode
from rollcast.emulators.pool import NumericInfo
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import Array
from rollcast.shared.telemetry.metrics import SHIELD_MODES

_EPISODE = np.dtype([("certificate", "f8"), ("steps", "i8", (len(ShieldMode),))])  # steps by mode


class Shield(Policy):
    """A policy whose extras are each slot's `mode` and `certificate`.

    If an episode begins with no critic, the nominal policy plays it and its certificate is NaN.
    """

    def __init__(
        self,
        settings: CalfSettings,
        spec: PolicySpec,
        random: np.random.Generator,
        *,
        relaxes: bool,
    ) -> None:
        self.relaxes = relaxes
        self._settings = settings
        self._random = random
        self._nominal = scripted(settings.nominal, spec, random.spawn(1)[0], "calf.nominal")
        path = settings.distance
        self._distance = GoalFunction(path, spec, "calf.distance") if path else None
        self.agent: Policy | None = None
        self._critics = Critics()
        self._history = History(spec)
        self._episodes = np.zeros(0, _EPISODE)

    def guard(self, agent: Policy, critic: Critic | None) -> None:
        """Use this agent from now on, and this critic in episodes that have yet to begin."""
        self.agent, self._critics.offered = agent, critic

    def act(self, slots: Array, observations: Array) -> Decision:
        """Both policies see every step, since either may keep state."""
        nominal = self._nominal.act(slots, observations).actions
        proposed = self.agent.act(slots, observations).actions if self.agent else nominal
        t = self._episodes["steps"][slots].sum(axis=1)
        q, certificate = self._values(slots, observations, proposed, nominal, is_first=t == 0)

        distance = self._distance(observations) if self._distance else None
        certified = rule.is_certified(
            self._settings, q=q, certificate=certificate, distance=distance
        )
        relaxed = np.zeros(len(slots), bool)
        if self.relaxes:
            draw = self._random.random(len(slots))
            relaxed = rule.is_relaxed(self._settings, t=t, draw=draw) & ~np.isnan(certificate)
        modes = rule.modes_of(certified, relaxed)

        self._episodes["certificate"][slots] = certificate = np.where(certified, q, certificate)
        self._episodes["steps"][slots, modes] += 1
        actions = nominal.copy()
        actions[certified | relaxed] = proposed[certified | relaxed]
        self.overrule(slots, actions)
        return Decision(actions, {"mode": modes, "certificate": certificate})

    def overrule(self, slots: Array, actions: Array) -> None:
        self._history.take(slots, actions)
        if self.agent:
            self.agent.overrule(slots, actions)

    def reset(self, slots: Array) -> None:
        if (lacking := int(slots.max()) + 1 - len(self._episodes)) > 0:
            self._episodes = np.append(self._episodes, np.zeros(lacking, _EPISODE))
        self._episodes[slots] = np.nan, 0
        self._critics.begin(slots)
        self._history.reset(slots)
        self._nominal.reset(slots)
        if self.agent:
            self.agent.reset(slots)

    def conclude(self, slot: int) -> NumericInfo:
        self._critics.release(slot)
        steps = self._episodes["steps"][slot]
        shares = zip(SHIELD_MODES, (steps / max(1, steps.sum())).tolist(), strict=True)
        return {f"shield.{mode}": share for mode, share in shares}

    def _values(
        self, slots: Array, observations: Array, proposed: Array, nominal: Array, is_first: Array
    ) -> tuple[Array, Array]:
        """Q of each proposal, and its certificate, which starts as Q of the nominal action."""
        seen = self._history.push(slots, observations)
        q, certificate = np.full(len(slots), np.nan), self._episodes["certificate"][slots]
        for critic, own in self._critics.among(slots):
            first = own[is_first[own]]
            rows = np.concatenate([own, first])
            values = critic(
                {name: array[rows] for name, array in seen.items()},
                np.concatenate([proposed[own], nominal[first]]),
            )
            q[own], certificate[first] = values[: len(own)], values[len(own) :]
        return q, certificate
