"""What an actor acts with: random actions until weights arrive, then the newest, with noise."""

from typing import TYPE_CHECKING

import numpy as np

from rollcast.actors.policies import NoisyPolicy, Policy, UniformPolicy
from rollcast.actors.startup import network_policy_type
from rollcast.emulators.pool import Pool
from rollcast.shared.artefact import Artefact
from rollcast.shared.config.algo_settings import AlgoSettings, OffPolicySettings
from rollcast.shared.config.algorithms import ALGORITHMS
from rollcast.shared.spaces import ActionCodec

if TYPE_CHECKING:
    from rollcast.actors.network_policy import NetworkPolicy


class Behaviour:
    def __init__(self, pool: Pool, settings: AlgoSettings, seed: int) -> None:
        self._size = pool.size
        self._settings = settings
        self._random = np.random.default_rng(seed)
        self._codecs = {name: ActionCodec(own.action) for name, own in pool.spec.policies.items()}
        self._networks: dict[str, NetworkPolicy] = {}
        self.versions: dict[str, int] = {}
        self.policies: dict[str, Policy] = {
            name: UniformPolicy(codec, self._random) for name, codec in self._codecs.items()
        }

    async def adopt(self, name: str, artefact: Artefact) -> None:
        if name in self._networks:
            self._networks[name].load(artefact)
        else:
            with_extras = bool(ALGORITHMS[self._settings.name].extras)
            network_policy = await network_policy_type()
            self._networks[name] = network_policy(artefact, self._random, with_extras=with_extras)
            self.policies[name] = self._with_noise(self._networks[name], self._codecs[name])
        self.versions[name] = artefact.version

    def _with_noise(self, policy: Policy, codec: ActionCodec) -> Policy:
        if not isinstance(self._settings, OffPolicySettings) or self._settings.noise == "none":
            return policy
        return NoisyPolicy(
            policy,
            codec,
            self._random,
            size=self._size,
            scale=self._settings.noise_scale,
            correlated=self._settings.noise == "ou",
        )
