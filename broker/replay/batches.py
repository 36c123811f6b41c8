"""Turns drawn rows into the batches that an algorithm trains on, with or without memory."""

from functools import partial

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.windows import WindowReader
from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.data.bundle import Frames, Sequences, Transitions
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.data.windows import SEQUENCE_STEPS
from rollcast.shared.records import Array


class BatchReader:
    def __init__(self, buffer: ReplayBuffer, spec: PolicySpec, settings: CommonSettings) -> None:
        self.buffer, self._gamma = buffer, settings.gamma
        has_memory = settings.memory != "none"
        self._windows = WindowReader(buffer, spec, settings.burn_in) if has_memory else None
        self.samples_per_draw = SEQUENCE_STEPS if has_memory else 1
        self._images = [name for name in spec.stacked if name in spec.images]
        self._observe = partial(buffer.observations, as_indices=self._images)

    def samples_for(self, drawn: Array, random: np.random.Generator) -> Array:
        """The rows that are trained on for each that was drawn, along a new last axis."""
        return self._windows.sequences_around(drawn, random) if self._windows else drawn[..., None]

    def transitions(self, samples: Array, n_step: int) -> Transitions:
        """From the axes [..., draw, sample], to one axis of samples."""
        if self._windows:
            return self._windows.transitions(samples, gamma=self._gamma, n_step=n_step)
        found = self.buffer.transitions(
            samples[..., 0], gamma=self._gamma, n_step=n_step, observe=self._observe
        )
        found.frames = self._distinct_frames(found.observation, found.next_observation)
        return found

    def rollout(self, rows: Array) -> Sequences:
        if self._windows:
            return self._windows.rollout(rows, gamma=self._gamma)
        found = self.buffer.sequences(rows, gamma=self._gamma, observe=self._observe)
        found.frames = self._distinct_frames(found.observation)
        return found

    def _distinct_frames(self, *observations: dict[str, Array]) -> Frames:
        """Their indices into the buffer become indices into what is returned."""
        frames = {}
        for name in self._images:
            indices = np.stack([each[name] for each in observations])
            distinct, places = np.unique(indices, return_inverse=True)
            frames[name] = self.buffer.frames(name, distinct)
            for observation, own in zip(observations, places.reshape(indices.shape), strict=True):
                observation[name] = own
        return frames
