"""How much the view of a critic draws."""

from typing import NamedTuple


class Preset(NamedTuple):
    agents: int
    trail: int  # points
    grid: int  # points along each side of the surface


PRESETS = {"low": Preset(10, 100, 15), "medium": Preset(25, 200, 21), "high": Preset(50, 300, 31)}
MAX_AGENTS = 100
