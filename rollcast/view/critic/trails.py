"""The last so many points of each agent's way, in its two axes' own units."""

from collections.abc import Sequence

import numpy as np

from rollcast.shared.records import Array
from rollcast.view.critic.axes import Axis, on_ground
from rollcast.view.critic.swarm import Swarm


class Trails:
    """A step is drawn over several frames, each of which adds a point."""

    def __init__(self, axes: Sequence[Axis], agents: int, length: int) -> None:
        self.axes = axes
        self._points = np.zeros((agents, length, 2))
        self._modes = np.zeros((agents, length), np.int64)
        self._is_joined = np.zeros((agents, length), bool)  # to the point before
        self._is_shown = np.zeros(agents, bool)

    def extend(self, swarm: Swarm, share: float, *, is_step_new: bool) -> None:
        """By the point that is `share` of the way through the swarm's latest step."""
        point = np.column_stack([_between(axis, swarm, share) for axis in self.axes])
        is_joined = swarm.has_moved & self._is_shown & ~(swarm.is_new & is_step_new)
        for column, axis in enumerate(self.axes):
            if axis.is_angle:  # it leaves by one edge, and comes back by the other
                is_joined &= abs(point[:, column] - self._points[:, -1, column]) < np.pi
        columns = (self._points, point), (self._modes, swarm.modes), (self._is_joined, is_joined)
        for kept, newest in columns:
            kept[:, :-1], kept[:, -1] = kept[:, 1:], newest
        self._is_shown = swarm.has_moved.copy()

    def heads(self) -> tuple[Array, Array]:
        """Each agent's place on the ground, and its mode."""
        shown = self._is_shown
        return on_ground(self.axes, self._points[shown, -1]), self._modes[shown, -1]

    def places(self) -> Array:
        """[agent, point, 2], on the ground."""
        return on_ground(self.axes, self._points)

    def lines(self, points: Array) -> tuple[Array, Array]:
        """From `places`, once they have been lifted: the ends of each line, and its mode."""
        joined = self._is_joined[:, 1:]
        ends = np.stack([points[:, :-1][joined], points[:, 1:][joined]], axis=1)
        return ends, self._modes[:, 1:][joined]


def _between(axis: Axis, swarm: Swarm, share: float) -> Array:
    start, end = axis.read(swarm.before), axis.read(swarm.after)
    values: Array = start + share * (_wrapped(end - start) if axis.is_angle else end - start)
    return _wrapped(values) if axis.is_angle else values


def _wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi
