"""Adam with clipping, which looks at an update before it applies it."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from rollcast.shared.config.algo_settings import CommonSettings

_STATE = ("mean", "square", "step")


class GuardedAdam(nn.Module):
    """Its moments are buffers, so that they are part of its owner's snapshot.

    It calls torch's fused kernel: the class would spend seconds importing the compiler. The kernel
    itself skips a dangerous update, so the host never waits for a GPU's verdict.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, limits: CommonSettings) -> None:
        super().__init__()
        self._trained = [each for each in parameters if each.requires_grad]
        self._lr = lr
        self._max_grad_norm = limits.max_grad_norm
        self._loss_limit = limits.loss_limit
        self.gradient_norm = torch.zeros(())
        for index, parameter in enumerate(self._trained):
            for name, like in zip(_STATE, (parameter, parameter, self.gradient_norm), strict=True):
                self.register_buffer(f"{name}_{index}", torch.zeros_like(like))

    def descend(
        self, loss: Tensor, lr_scale: float = 1.0, gradients: Sequence[Tensor] | None = None
    ) -> Tensor:
        """Take one step, unless the loss or its gradient is dangerous. Says whether it did."""
        gradients = gradients or torch.autograd.grad(loss, self._trained, materialize_grads=True)
        return self.step(gradients, loss.detach().abs() <= self._loss_limit, lr_scale)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], is_wanted: Tensor, lr_scale: float = 1.0) -> Tensor:
        gradients = [each.contiguous() for each in gradients]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        is_applied: Tensor = is_wanted & (norm < math.inf)
        self.gradient_norm = norm
        state = [each for each in self._buffers.values() if each is not None]
        means, squares, steps = (state[index :: len(_STATE)] for index in range(len(_STATE)))
        torch._foreach_add_(steps, [is_applied.float()] * len(steps))
        torch._fused_adam_(
            self._trained,
            gradients,
            means,
            squares,
            [],
            steps,
            lr=self._lr * lr_scale,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
            grad_scale=(norm / self._max_grad_norm).clamp_(min=1) if self._max_grad_norm else None,
            found_inf=(~is_applied).float(),
        )
        return is_applied
