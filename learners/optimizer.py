"""Adam with clipping, which skips an update whose loss or gradient is dangerous."""

import math
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from rollcast.shared.config.algo_settings import CommonSettings

_STATE = ("mean", "square", "step")
_CANNOT_SKIP = ("mps",)  # devices whose fused kernel is not known to clip and skip


class OptimizerStep(NamedTuple):
    loss: Tensor
    gradient_norm: Tensor  # before clipping
    is_applied: Tensor


@runtime_checkable
class Constrained(Protocol):
    def after_step(self) -> None: ...


def cosine(progress: float, final: float) -> float:
    """A scale for a learning rate, which falls from 1 to `final` over the run."""
    return final + (1 - final) * (1 + math.cos(math.pi * progress)) / 2


class Optimizer(nn.Module):
    """Its moments are buffers, so that they are in its algorithm's checkpoint.

    It calls Adam's functional form: the class would spend seconds importing the compiler. The
    fused kernel itself skips a dangerous update, so the host never waits for a GPU's verdict.
    """

    def __init__(self, *networks: nn.Module, lr: float, settings: CommonSettings) -> None:
        """`settings` has `max_grad_norm` and `loss_limit`."""
        super().__init__()
        self.networks = networks  # a tuple, so they do not become submodules of this one
        parameters = nn.ModuleList(networks).parameters()
        self.trained: list[Tensor] = [each for each in parameters if each.requires_grad]
        self._constrained = [each for each in networks if isinstance(each, Constrained)]
        self._lr = lr
        self._settings = settings
        self.steps: list[OptimizerStep] = []  # since whoever runs the algorithm last cleared them
        for index, parameter in enumerate(self.trained):
            for name, like in zip(_STATE, (parameter, parameter, torch.zeros(())), strict=True):
                self.register_buffer(f"{name}_{index}", torch.zeros_like(like))

    def minimize(self, loss: Tensor, lr_scale: float = 1.0) -> None:
        """Take one step. Only this optimiser's networks get a gradient."""
        found = torch.autograd.grad(loss, self.trained, allow_unused=True)
        if all(each is None for each in found):
            raise ValueError("the loss depends on none of the weights that this optimiser trains")
        gradients = [
            torch.zeros_like(weight) if each is None else _laid_out_as(weight, each)
            for weight, each in zip(self.trained, found, strict=True)
        ]
        with torch.no_grad():
            self._step(loss.detach(), gradients, lr_scale)
            for network in self._constrained:
                network.after_step()

    @cached_property
    def _state(self) -> list[list[Tensor]]:
        """As of the first step, by when the weights have their device and their layout."""
        for index, weight in enumerate(self.trained):
            for name in (f"mean_{index}", f"square_{index}"):
                setattr(self, name, _laid_out_as(weight, self.get_buffer(name)))
        buffers = list(self.buffers())
        return [buffers[index :: len(_STATE)] for index in range(len(_STATE))]

    def _step(self, loss: Tensor, gradients: list[Tensor], lr_scale: float) -> None:
        norm = torch.nn.utils.get_total_norm(gradients)
        is_applied = (loss.abs() <= self._settings.loss_limit) & (norm < math.inf)
        max_norm, (means, squares, counts) = self._settings.max_grad_norm, self._state
        self.steps.append(OptimizerStep(loss, norm, is_applied))
        divisor = (norm / max_norm).clamp_(min=1) if max_norm else None
        is_skipped: Tensor | None = (~is_applied).float()
        if loss.device.type in _CANNOT_SKIP:
            if is_skipped:
                return
            gradients = gradients if divisor is None else [each / divisor for each in gradients]
            divisor = is_skipped = None
        adam(
            self.trained,
            gradients,
            means,
            squares,
            [],
            counts,
            fused=True,
            grad_scale=divisor,
            found_inf=is_skipped,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._lr * lr_scale,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


def _laid_out_as(weight: Tensor, tensor: Tensor) -> Tensor:
    """The fused kernel pairs numbers by their place in memory, and `channels_last` moves those."""
    return tensor if tensor.stride() == weight.stride() else torch.empty_like(weight).copy_(tensor)
