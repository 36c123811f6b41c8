"""States and checks the shapes of a loss's arguments: a wrong one would broadcast silently."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from torch import Tensor

P = ParamSpec("P")
R = TypeVar("R")


def shaped(**shapes: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Names the axes of keyword arguments, as in `@shaped(q_t="twin batch", r_t="batch")`.

    Axes of one name must be of one length. An argument that is None is not checked.
    """
    axes_of = {name: shape.split() for name, shape in shapes.items()}

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            lengths: dict[str, int] = {}
            for name, axes in axes_of.items():
                if isinstance(tensor := kwargs.get(name), Tensor) and not _fits(
                    tensor, axes, lengths
                ):
                    wanted = ", ".join(str(lengths.get(axis, axis)) for axis in axes)
                    raise ValueError(
                        f"{function.__name__}: {name} has the shape {list(tensor.shape)}, "
                        f"and should have [{wanted}]."
                    )
            return function(*args, **kwargs)

        return checked

    return decorate


def _fits(tensor: Tensor, axes: list[str], lengths: dict[str, int]) -> bool:
    return tensor.ndim == len(axes) and all(
        lengths.setdefault(axis, length) == length
        for axis, length in zip(axes, tensor.shape, strict=True)
    )
