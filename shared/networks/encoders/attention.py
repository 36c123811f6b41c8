"""Attention over a masked set of entities. Neither their order nor the empty slots matter."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.layers import mlp
from rollcast.shared.networks.standardised import standardised

_HEADS = 4
_NEVER = -1e9  # a score that is finite, so that a softmax over nothing is too


class SelfAttention(nn.Module):
    """A transformer layer (Vaswani and others, arXiv 1706.03762), normalised before each branch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.refine = nn.Sequential(nn.LayerNorm(width), mlp(width, [2 * width], width))

    def forward(self, tokens: Tensor, is_filled: Tensor) -> Tensor:
        """Of shapes [batch, slot, width] and [batch, slot, 1]. None attends to an empty slot."""
        query, key, value = (
            self.project(tokens).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        bias = torch.where(is_filled, 0.0, _NEVER).transpose(1, 2).unsqueeze(1)
        attended = scaled_dot_product_attention(query, key, value, bias)
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        refined: Tensor = tokens + self.refine(tokens)
        return refined


class SetAttention(nn.Module):
    """Each entity is embedded together with the rest of the observation, which is the context.

    After any layers in which entities attend to each other, each head has one learnt query. So
    without those layers the cost grows with the slots, and not with their square.
    """

    def __init__(self, name: str, context: int, architecture: Architecture) -> None:
        super().__init__()
        entities, width = architecture.spec.leaves[name], architecture.attention_width
        features = entities.size // entities.shape[0]
        self.scaling = standardised(name, features, architecture)
        self.embed = nn.Linear(features, width)
        self.situate = nn.Linear(context, width, bias=False) if context else None
        self.token = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.layers = nn.ModuleList(
            SelfAttention(width) for _ in range(architecture.attention_layers)
        )
        self.score = nn.Linear(width, _HEADS, bias=False)
        self.value = nn.Linear(width, width)
        self.size = width + 1

    def mute_ignored(self) -> None:
        if self.scaling:
            self.embed.weight[:, self.scaling.is_ignored] = 0

    def forward(self, entities: Tensor, mask: Tensor, context: Tensor | None) -> Tensor:
        """What the heads attend to, and the share of the slots that are filled."""
        is_filled = (mask.float() != 0).unsqueeze(2)
        numbers = entities.unsqueeze(-1).flatten(2)
        numbers = self.scaling(numbers) if self.scaling else numbers.float()
        # `where`, and not a product, since an empty slot may hold anything at all.
        embedded = self.embed(torch.where(is_filled, numbers, 0))
        if self.situate is not None:
            embedded = embedded + self.situate(context).unsqueeze(1)
        tokens = self.token(embedded)
        for layer in self.layers:
            tokens = layer(tokens, is_filled)
        weights = torch.where(is_filled, self.score(tokens), _NEVER).softmax(dim=1) * is_filled
        values = self.value(tokens).unflatten(2, (_HEADS, -1))
        attended = (weights.unsqueeze(3) * values).sum(dim=1).flatten(1)
        return torch.cat([attended, is_filled.float().mean(dim=1)], dim=1)
