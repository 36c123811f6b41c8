"""Turns drawn rows into the batches that an algorithm trains on, with or without memory."""

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.windows import WindowReader
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.data.bundle import Sequences, Transitions
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.data.windows import SEQUENCE_STEPS
from rollcast.shared.records import Array


class BatchReader:
    def __init__(self, buffer: ReplayBuffer, spec: PolicySpec, settings: CommonSettings) -> None:
        self.buffer, self._gamma = buffer, settings.gamma
        has_memory = settings.memory != "none"
        self._windows = WindowReader(buffer, spec, settings.burn_in) if has_memory else None
        self.samples_per_draw = SEQUENCE_STEPS if has_memory else 1

    def samples_for(self, drawn: Array, random: np.random.Generator) -> Array:
        """The rows that are trained on for each that was drawn, along a new last axis."""
        return self._windows.sequences_around(drawn, random) if self._windows else drawn[..., None]

    def transitions(self, samples: Array, n_step: int) -> Transitions:
        """From the axes [..., draw, sample], to one axis of samples."""
        if self._windows:
            return self._windows.transitions(samples, gamma=self._gamma, n_step=n_step)
        return self.buffer.transitions(samples[..., 0], gamma=self._gamma, n_step=n_step)

    def rollout(self, rows: Array) -> Sequences:
        read = self._windows.rollout if self._windows else self.buffer.sequences
        return read(rows, gamma=self._gamma)
