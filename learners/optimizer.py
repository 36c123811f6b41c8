"""Adam with clipping, which looks at an update before it applies it."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from rollcast.shared.config.algo_settings import CommonSettings


class GuardedAdam(nn.Module):
    """Its moments are buffers, so that they are part of its owner's snapshot.

    It calls torch's functional Adam: the class would spend seconds importing the compiler.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, limits: CommonSettings) -> None:
        super().__init__()
        self._trained = [each for each in parameters if each.requires_grad]
        self._lr = lr
        self._max_grad_norm = limits.max_grad_norm or math.inf
        self._loss_limit = limits.loss_limit
        self.gradient_norm = torch.zeros(())
        for index, parameter in enumerate(self._trained):
            self.register_buffer(f"mean_{index}", torch.zeros_like(parameter))
            self.register_buffer(f"square_{index}", torch.zeros_like(parameter))
            self.register_buffer(f"step_{index}", torch.zeros(()))

    def descend(self, loss: Tensor, lr_scale: float = 1.0) -> bool:
        """Take one step, unless the loss or its gradient is dangerous. Says whether it did."""
        found = torch.autograd.grad(loss, self._trained, materialize_grads=True)
        gradients = [each.contiguous() for each in found]
        with torch.no_grad():
            self.gradient_norm = torch.stack(torch._foreach_norm(gradients)).norm()
            size, norm = torch.stack([loss.abs(), self.gradient_norm]).tolist()
            if not (size <= self._loss_limit and math.isfinite(norm)):
                return False
            if norm > self._max_grad_norm:
                torch._foreach_mul_(gradients, self._max_grad_norm / norm)
            state = list(self.buffers())
            adam(
                self._trained,
                gradients,
                exp_avgs=state[0::3],
                exp_avg_sqs=state[1::3],
                max_exp_avg_sqs=[],
                state_steps=state[2::3],
                lr=self._lr * lr_scale,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
                fused=True,
            )
        return True
