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
    frames: int = Field(default=1, ge=1, le=32)  # how many of each stacked array the policy sees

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

    @property
    def leaves(self) -> dict[str, Leaf]:
        return {name_of(path): leaf for path, leaf in walk(self.observation)}

    @property
    def sets(self) -> dict[str, str]:
        """Each array of entities, one to a slot, and the mask that says which slots are filled."""
        leaves, found = dict(walk(self.observation)), {}
        for path, leaf in leaves.items():
            mask = (*path[:-1], f"{path[-1]}_mask") if path else None
            is_entities = leaf.kind == "Box" and leaf.shape and leaf.size and not leaf.is_image
            if is_entities and mask in leaves and leaves[mask].shape == leaf.shape[:1]:
                found[name_of(path)] = name_of(mask)
        return found

    @property
    def boxes(self) -> list[str]:
        return [name for name, leaf in self.leaves.items() if leaf.kind == "Box" and leaf.size]

    @property
    def images(self) -> list[str]:
        return [name for name, leaf in self.leaves.items() if leaf.is_image]

    @property
    def stacked(self) -> list[str]:
        """The arrays that reach a network with a first axis of `frames`, the newest last."""
        in_sets = {*self.sets, *self.sets.values()}
        boxes = [name for name in self.boxes if name not in in_sets]
        return (self.images or boxes) if self.frames > 1 else []

    @property
    def seen(self) -> dict[str, Leaf]:
        """The observation's arrays, once they are stacked."""
        leaves = self.leaves
        for name in self.stacked:
            shape = (self.frames, *leaves[name].shape)
            leaves[name] = leaves[name].model_copy(update={"shape": shape})
        return leaves

    def arrays(self) -> dict[str, Leaf]:
        return {**self.leaves, "action": self.action}


class Spec(Record):
    """An environment's spaces, by policy name. One agent has the one policy `default`."""

    policies: dict[Name, PolicySpec] = Field(min_length=1, max_length=64)

    def require_same(self, found: "Spec") -> None:
        """Refuse, by field, an environment that is not the one that this run trains on."""
        if difference := self.difference(found):
            raise UserError(
                f"The environment does not match this run: {difference}. "
                "Use the run's own environment, or start a new run with another --run-dir."
            )

    def difference(self, found: "Spec") -> str | None:
        return next(self._differences(found), None)

    def _differences(self, found: "Spec") -> Iterator[str]:
        if self.policies.keys() != found.policies.keys():
            yield f"its policies are {list(found.policies)}, not {list(self.policies)}"
            return
        for policy, spec in self.policies.items():
            if (frames := found.policies[policy].frames) != spec.frames:
                yield f"env.frame_stack is {frames}, not {spec.frames}"
            ours, theirs = spec.arrays(), found.policies[policy].arrays()
            if list(ours) != list(theirs):
                yield f"its spaces hold {list(theirs)}, not {list(ours)}"
                return
            for name, leaf in ours.items():
                for field in Leaf.model_fields:
                    expected, actual = getattr(leaf, field), getattr(theirs[name], field)
                    if expected != actual:
                        yield f"the {name} space has {field} {actual}, not {expected}"
