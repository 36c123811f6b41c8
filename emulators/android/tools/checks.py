"""The result of one check of a host, a device or a profile."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class CheckResult:
    level: Level
    subject: str
    detail: str  # which names the fix, unless all is well
