"""Describes Gymnasium's spaces as rollcast's own."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
from pydantic import ValidationError

from rollcast.shared.data.actions import flattened
from rollcast.shared.data.spaces import MAX_BOUND, Branch, Leaf, Space
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import first_problem

_MAX_CATEGORIES = 1 << 20


def describe(observation_space: object, action_space: object) -> PolicySpec:
    try:
        observation, action = _space(observation_space), _action(action_space)
        if isinstance(action, Leaf):
            return PolicySpec(observation=observation, action=action)
        return PolicySpec(observation=observation, action=flattened(action), action_tree=action)
    except ValidationError as error:
        raise UserError(f"env.id: unusable spaces ({first_problem(error)}).") from None


def _space(space: object) -> Space:
    if isinstance(space, spaces.Dict):
        keys = sorted(space.spaces, key=repr)
        return Branch(kind="Dict", parts=tuple((key, _space(space[key])) for key in keys))
    if isinstance(space, spaces.Tuple):
        return Branch(kind="Tuple", parts=tuple(enumerate(map(_space, space.spaces))))
    leaf = leaf_of(space)
    if isinstance(space, spaces.Box) and leaf.has_image_shape and not leaf.is_image:
        # Otherwise, only its bounds tell a picture from a table of features.
        is_intensity = not space.low.any() and any((space.high == top).all() for top in (1, 255))
        leaf.is_picture = leaf.has_colours or bool(is_intensity)
    return leaf


def leaf_of(space: object) -> Leaf:
    if not isinstance(space, spaces.Space):
        raise UserError(
            f"env.id: the environment has {space!r:.80} where a Gymnasium space should be. "
            "Set observation_space and action_space from gymnasium.spaces, not the old Gym API."
        )
    shape, dtype = space.shape or (), np.dtype(space.dtype).name
    if isinstance(space, spaces.Box):
        return Leaf(kind="Box", shape=shape, dtype=dtype)
    if isinstance(space, spaces.MultiBinary):
        return Leaf(kind="MultiBinary", shape=shape, dtype=dtype)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        single = isinstance(space, spaces.Discrete)
        counts = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec, np.int64)
        if counts.sum() > _MAX_CATEGORIES:
            raise UserError(f"env.id: {space} has over {_MAX_CATEGORIES} values. Use a Box.")
        return Leaf(
            kind="Discrete" if single else "MultiDiscrete",
            shape=shape,
            dtype=dtype,
            low=_flat(space.start),
            high=_flat(space.start + counts - 1),
        )
    raise UserError(
        f"env.id: a {type(space).__name__} space cannot be used here. Spaces may be Box, "
        "Discrete, MultiDiscrete, MultiBinary, Dict or Tuple. Wrap the environment."
    )


def _action(space: object) -> Space:
    """A Dict keeps its order, which a flat action mask follows."""
    if isinstance(space, spaces.Dict):
        return Branch(kind="Dict", parts=tuple((key, _action(own)) for key, own in space.items()))
    if isinstance(space, spaces.Tuple):
        return Branch(kind="Tuple", parts=tuple(enumerate(map(_action, space.spaces))))
    leaf = leaf_of(space)
    if isinstance(space, spaces.Box):
        low, high = _flat(space.low), _flat(space.high)
        largest = np.finfo(space.low.dtype).max if space.low.dtype.kind == "f" else np.inf
        if not all(abs(bound) < min(MAX_BOUND, float(largest)) for bound in low + high):
            raise UserError(
                f"env.id: the action space {space} has infinite bounds, or as good as. Give the "
                "Box the finite low and high that the environment really accepts. If it is "
                "wrapped in Gymnasium's ClipAction, which makes such a Box, leave that out: "
                "rollcast's actions are always within the bounds."
            )
        return Leaf(kind="Box", shape=leaf.shape, dtype=leaf.dtype, low=low, high=high)
    if isinstance(space, spaces.MultiBinary):
        return leaf.model_copy(update={"low": (0.0,) * leaf.size, "high": (1.0,) * leaf.size})
    return leaf


def _flat(bounds: ArrayLike) -> tuple[float, ...]:
    return tuple(np.asarray(bounds, np.float64).ravel().tolist())
