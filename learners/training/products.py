"""Chooses the library that multiplies matrices while a bundle is learnt."""

import contextlib

import torch
from torch import nn

from rollcast.shared.config.algo_settings import OnPolicySettings
from rollcast.shared.config.algorithms import ALGORITHMS
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.networks import arithmetic


class Products:
    """oneDNN where it is quicker, but only for shapes that repeat."""

    def __init__(
        self, networks: nn.Module, config: Config, architecture: Architecture, device: torch.device
    ) -> None:
        self._algo = algo = config.algo
        # A user's code may have any shapes.
        is_built_in = algo.name in ALGORITHMS and architecture.has_built_in_encoder
        self._prefers_onednn = is_built_in and arithmetic.prefers_onednn(
            networks, algo.batch_size, device
        )

    def for_bundle(self, bundle: Bundle) -> contextlib.AbstractContextManager[None]:
        if self._prefers_onednn and self._has_usual_shapes(bundle):
            return arithmetic.onednn_products()
        return contextlib.nullcontext()

    def _has_usual_shapes(self, bundle: Bundle) -> bool:
        """A rollout has any number of windows, and in process it may be a little longer."""
        if (rollout := bundle.sequences) and isinstance(self._algo, OnPolicySettings):
            return not rollout.windows and len(rollout.before) == self._algo.rollout_steps
        return True
