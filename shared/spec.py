"""The spec: all that learners and the broker ever know of an environment."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from rollcast.shared.errors import UserError
from rollcast.shared.records import Name, Record
from rollcast.shared.spaces import MAX_NUMBERS, Leaf, Space, name_of, walk

DEFAULT_POLICY = "default"


class PolicySpec(Record):
    """What the agents that share a policy see and do."""

    observation: Space
    action: Leaf

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        names = [name_of(path) for path, _ in walk(self.observation)]
        if len(set(names)) < len(names):
            raise ValueError("the observation space repeats a key")
        if not 0 < self.features <= MAX_NUMBERS:
            raise ValueError(f"an observation must hold from 1 to {MAX_NUMBERS} numbers")
        if not self.action.low:
            raise ValueError("the action space is empty or has no bounds")
        return self

    @property
    def features(self) -> int:
        return sum(leaf.features for _, leaf in walk(self.observation))

    def arrays(self) -> dict[str, Leaf]:
        observed = {name_of(path): leaf for path, leaf in walk(self.observation)}
        return {**observed, "action": self.action}


class Spec(Record):
    """An environment's spaces, by policy name. One agent has the one policy `default`."""

    policies: dict[Name, PolicySpec] = Field(min_length=1, max_length=64)

    def require_same(self, found: "Spec") -> None:
        """Refuse, by field, an environment that is not the one that this run trains on."""
        if difference := next(self._differences(found), None):
            raise UserError(
                f"The environment does not match this run: {difference}. "
                "Use the run's own environment, or start a new run with another --run-dir."
            )

    def _differences(self, found: "Spec") -> Iterator[str]:
        if self.policies.keys() != found.policies.keys():
            yield f"its policies are {list(found.policies)}, not {list(self.policies)}"
            return
        for policy, spec in self.policies.items():
            ours, theirs = spec.arrays(), found.policies[policy].arrays()
            if list(ours) != list(theirs):
                yield f"its spaces hold {list(theirs)}, not {list(ours)}"
                return
            for name, leaf in ours.items():
                for field in Leaf.model_fields:
                    expected, actual = getattr(leaf, field), getattr(theirs[name], field)
                    if expected != actual:
                        yield f"the {name} space has {field} {actual}, not {expected}"
