"""A policy as it is published and stored: weights, and all that is needed to run them."""

from typing import Literal

from rollcast.shared.records import Count, Record, Tensors
from rollcast.shared.spec import PolicySpec


class Blueprint(Record):
    """The shape of a policy network."""

    spec: PolicySpec
    encoder: Literal["flat"] = "flat"
    head: Literal["gaussian"] = "gaussian"
    hidden: tuple[int, ...]
    log_std_bounds: tuple[float, float]
    normalize_observations: bool


class Artefact(Record):
    """Self-describing weights. The version is the number of the bundle that produced them."""

    version: Count
    blueprint: Blueprint
    tensors: Tensors
