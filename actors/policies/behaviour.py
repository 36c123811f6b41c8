"""The behaviour policy: the newest weights, with any exploration noise and shield.

Until weights arrive it acts at random, or with the shield's nominal policy if there is one.
"""

from typing import TYPE_CHECKING

import numpy as np

from rollcast.actors.policies.base import NoisyPolicy, Policy
from rollcast.actors.policies.held_noise import HeldNoise
from rollcast.actors.policies.loading import critic_of, untrained
from rollcast.actors.shield.policy import Shield
from rollcast.actors.startup import load_torch
from rollcast.emulators.pool import Pool
from rollcast.shared.config.algo_settings import FlashSacSettings, OffPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Artefact

if TYPE_CHECKING:
    from rollcast.actors.policies.network import NetworkPolicy


class Behaviour:
    def __init__(self, pool: Pool, config: Config, seed: int) -> None:
        self._size = pool.size
        self._config = config
        self.random = np.random.default_rng(seed)
        self._codecs = {name: ActionCodec(own.action) for name, own in pool.spec.policies.items()}
        self._networks: dict[str, NetworkPolicy] = {}
        self._agents: dict[str, Policy] = {}
        self.versions: dict[str, int] = {}
        self.policies = {
            name: untrained(own, config.calf, self.random)
            for name, own in pool.spec.policies.items()
        }

    async def set_weights(self, name: str, artefact: Artefact) -> None:
        """`load`, for a process that may have yet to import torch."""
        if not self._networks:
            await load_torch()
        self.load(name, artefact)

    def load(self, name: str, artefact: Artefact) -> None:
        if name in self._networks:
            self._networks[name].load(artefact)
        else:
            from rollcast.actors.policies.network import NetworkPolicy

            with_extras = bool(self._config.algorithm.extras)
            self._networks[name] = NetworkPolicy(
                artefact, self.random, with_extras=with_extras, held_noise=self._held_noise(name)
            )
            self._agents[name] = self._with_noise(self._networks[name], name)
        if isinstance(shield := self.policies[name], Shield):
            shield.guard(self._agents[name], critic_of(artefact))
        else:
            self.policies[name] = self._agents[name]
        self.versions[name] = artefact.version

    def _held_noise(self, name: str) -> HeldNoise | None:
        settings = self._config.of(name).algo
        if not isinstance(settings, FlashSacSettings):
            return None
        return HeldNoise(self._size, self._codecs[name].numbers, settings.noise_hold, self.random)

    def _with_noise(self, policy: Policy, name: str) -> Policy:
        settings = self._config.of(name).algo
        if not isinstance(settings, OffPolicySettings) or settings.noise == "none":
            return policy
        return NoisyPolicy(
            policy,
            self._codecs[name],
            self.random,
            size=self._size,
            scale=settings.noise_scale,
            correlated=settings.noise == "ou",
        )
