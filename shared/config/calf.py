"""The `[calf]` section: a shield around the policy. docs/guides/training/calf.md has the method."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from rollcast.shared.config.section import Real, Section


class CalfSettings(Section):
    nominal: str = ""
    """A script that is known to reach the goal, by import path. Naming one turns the shield on."""
    distance: str = ""
    """A function from an observation to its distance from the goal, for the κ bounds."""
    goal: str = ""
    """A function that says whether a last observation is at the goal; else `info["is_success"]`."""
    min_improvement: Real = Field(default=0.1, gt=0)
    """ν̄: by how much Q must beat the certificate, in the environment's reward units."""
    q_max: Real = 0.0
    """No action whose Q is above this is certified. Make it the highest value that is possible."""
    kappa_low: Real = Field(default=0.01, ge=0)
    """A certified action's `q_max` − Q is at least this times the squared distance."""
    kappa_up: Real = Field(default=1000.0, gt=0)
    """And at most this times the squared distance."""
    relax_probability: Real = Field(default=0.5, ge=0, le=1)
    """p₀: the chance that an episode's first action is taken uncertified. It is 0 in evaluation."""
    relax_decay: Real = Field(default=0.9, ge=0, lt=1)
    """λ: that chance is multiplied by this at each step of an episode."""

    @property
    def is_on(self) -> bool:
        return bool(self.nominal)

    @field_validator("nominal", "distance", "goal")
    @classmethod
    def _is_an_import_path(cls, path: str) -> str:
        if path.strip() and ":" not in path:
            raise ValueError("Input should be package.module:name or path/to/file.py:name")
        return path.strip()

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.kappa_low >= self.kappa_up:
            raise ValueError("calf.kappa_low must be below calf.kappa_up, or nothing is certified.")
        return self
