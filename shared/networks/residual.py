"""FlashSAC's network: residual blocks with batch norm, whose weights are kept at unit length."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from rollcast.shared.networks.arithmetic import Accelerated

_EXPANSION = 4
_MOMENTUM = 0.01
_ROUNDING = 1e-4  # inputs that differ by less are alike


class UnitLinear(nn.Linear):
    """Each unit's incoming weights have length 1, so a learning rate means the same all run."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)
        nn.init.orthogonal_(self.weight)
        if bias:
            nn.init.zeros_(self.bias)
        with torch.no_grad():
            self.project()

    def project(self) -> None:
        self.weight.div_(torch.linalg.vector_norm(self.weight, dim=1, keepdim=True).add_(1e-8))


class UnitBatchNorm(nn.Module):
    """Its gain and bias together have length √width."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.affine = nn.Parameter(torch.stack([torch.ones(width), torch.zeros(width)]))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, inputs: Tensor, by_batch: bool) -> Tensor:
        gain, bias = self.affine.unbind()
        return batch_norm(inputs, self.mean, self.variance, gain, bias, by_batch, _MOMENTUM)

    def project(self) -> None:
        self.affine.mul_(math.sqrt(len(self.mean)) / torch.linalg.vector_norm(self.affine))


class UnitRmsNorm(nn.RMSNorm):
    def project(self) -> None:
        self.weight.mul_(math.sqrt(len(self.weight)) / torch.linalg.vector_norm(self.weight))


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.resize = nn.Identity() if inputs == width else UnitLinear(inputs, width)
        self.expand = UnitLinear(width, _EXPANSION * width)
        self.expanded_norm = UnitBatchNorm(_EXPANSION * width)
        self.contract = UnitLinear(_EXPANSION * width, width)
        self.contracted_norm = UnitBatchNorm(width)

    def forward(self, inputs: Tensor, by_batch: bool) -> Tensor:
        skip: Tensor = self.resize(inputs)
        wide = self.expanded_norm(self.expand(skip), by_batch).relu_()
        change: Tensor = self.contracted_norm(self.contract(wide), by_batch).relu_()
        return skip + change


class ResidualNetwork(Accelerated):
    """An embedding, a block of each width, and an RMS norm.

    The paper also normalises the inputs by the batch. Here the encoder has standardised them.
    """

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.embed = UnitLinear(inputs, widths[0], bias=True)
        self.blocks = nn.ModuleList(map(Block, (widths[0], *widths), widths))
        self.norm = UnitRmsNorm(widths[-1], eps=1e-6)
        kinds = UnitLinear | UnitBatchNorm | UnitRmsNorm
        self._constrained = [each for each in self.modules() if isinstance(each, kinds)]

    def forward(self, inputs: Tensor, *, by_batch: bool = False) -> Tensor:
        """`by_batch` normalises by this batch's statistics, and moves the running ones."""
        normalised: Tensor = self.norm(self._through_blocks(self.embed(inputs), by_batch))
        return normalised

    def _through_blocks(self, features: Tensor, by_batch: bool) -> Tensor:
        with self.autocast(features):
            for block in self.blocks:
                features = block(features, by_batch)
        return features.float()

    def after_step(self) -> None:
        for layer in self._constrained:
            layer.project()


class ResidualTorso(ResidualNetwork):
    """For a policy. It skips its blocks for as long as every input has been alike, as in a bandit.

    With no variance to divide by, batch norm would blow up the lag of its running mean, and the
    policy that acts would not be the one that is trained.
    """

    spread: Tensor  # the largest in any batch, or −1 before the first

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__(inputs, widths)
        self.register_buffer("spread", torch.tensor(-1.0))

    def _through_blocks(self, features: Tensor, by_batch: bool) -> Tensor:
        if by_batch:
            self.spread.clamp_(min=(features - features[0]).detach().abs().amax())
        deep = super()._through_blocks(features, by_batch)
        for block in self.blocks:
            features = block.get_submodule("resize")(features)
        return torch.where(self.spread.abs() < _ROUNDING, features, deep)
