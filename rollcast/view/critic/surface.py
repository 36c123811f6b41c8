"""The critic over two axes: Q of the policy's most likely action, as a height and a colour."""

from collections.abc import Sequence

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

from rollcast.actors.policies.history import History
from rollcast.actors.policies.network import NetworkPolicy
from rollcast.actors.shield.network_critic import NetworkCritic
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.records import Array
from rollcast.view.critic.axes import Axis
from rollcast.view.shapes import linear

SIDE, HEIGHT = 4.0, 1.5  # in the scene

_RAMP = np.array([(150, 24, 24), (120, 108, 56), (16, 100, 48)])  # red to green, darker than trails


class ValueFunction:
    def __init__(self, artefact: Artefact) -> None:
        self._policy = NetworkPolicy(artefact)
        self._critic = NetworkCritic(artefact)
        self._spec = artefact.architecture.spec

    def over(self, axes: Sequence[Axis], rest: Array, size: int) -> Array:
        """Values of shape [size, size]. The other dimensions are those of the state `rest`."""
        slots, states = np.arange(size * size), np.repeat(rest, size * size)
        lines = [np.linspace(axis.low, axis.high, size) for axis in axes]
        for axis, values in zip(axes, np.meshgrid(*lines, indexing="ij"), strict=True):
            axis.write(states, values.ravel())
        self._policy.reset(slots)
        actions = self._policy.act(slots, states).actions
        values = self._critic(History(self._spec).push(slots, states), actions)
        return np.nan_to_num(values, posinf=0, neginf=0).reshape(size, size)


class Surface:
    """Places on it are given in [0, 1] along each axis."""

    def __init__(self, values: Array) -> None:
        self.low, self.high = float(values.min()), float(values.max())
        self._levels = (values - self.low) / (self.high - self.low or 1)
        line = np.linspace(0, 1, len(values))
        self._nodes = np.stack(np.meshgrid(line, line, indexing="ij"), axis=-1)

    def lift(self, places: Array, above: float = 0) -> Array:
        """Points in the scene, on the very triangles that are drawn."""
        cells, levels = len(self._levels) - 1, self._levels
        corner = np.minimum((places * cells).astype(int), cells - 1)
        i, j = np.moveaxis(corner, -1, 0)
        u, v = np.moveaxis(places * cells - corner, -1, 0)
        side = np.where(u > v, levels[i + 1, j], levels[i, j + 1])
        near, far = np.maximum(u, v), np.minimum(u, v)
        level = (1 - near) * levels[i, j] + (near - far) * side + far * levels[i + 1, j + 1]
        return np.concatenate([SIDE * (places - 0.5), HEIGHT * level[..., None] + above], axis=-1)

    def grid(self, above: float) -> Array:
        """The lines between its nodes, as [line, 2, 3]."""
        points = self.lift(self._nodes, above)
        pairs = [(points[:-1], points[1:]), (points[:, :-1], points[:, 1:])]
        return np.concatenate([np.stack(pair, axis=2).reshape(-1, 2, 3) for pair in pairs])

    def as_glb(self) -> bytes:
        """The one kind of mesh in viser that has a colour for each vertex."""
        index = np.arange(self._levels.size).reshape(self._levels.shape)
        a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
        faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
        ramp = [np.interp(self._levels.ravel(), (0, 0.5, 1), channel) for channel in _RAMP.T]
        colours = linear(np.column_stack([*ramp, np.full(index.size, 255)]))
        looks = trimesh.visual.TextureVisuals(
            material=PBRMaterial(metallicFactor=0, roughnessFactor=1, doubleSided=True)
        )
        looks.vertex_attributes["color"] = colours
        vertices = self.lift(self._nodes).reshape(-1, 3)
        mesh = trimesh.Trimesh(vertices, faces, visual=looks, process=False)
        return bytes(trimesh.exchange.gltf.export_glb(mesh))
