"""The spec: all that learners and the broker ever know of an environment."""

import itertools
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from rollcast.shared.data.actions import ActionLayout, flattened
from rollcast.shared.data.spaces import MAX_NUMBERS, Branch, Leaf, Space, name_of, walk
from rollcast.shared.errors import UserError
from rollcast.shared.records import Name, Record

DEFAULT_POLICY = "default"
STATE = "state"  # the name of the global state, beside an observation's arrays
MASK = "action_mask"  # and of a mask that is not one of them
LATEST_ACTIONS = "latest_actions"  # and of the agent's own, under `env.action_history`


class PolicySpec(Record):
    """What the agents that share a policy see and do."""

    observation: Space
    action: Leaf  # as it is stored
    action_tree: Branch | None = None  # as the environment has it, if that is a Dict or a Tuple
    action_mask: tuple[str, ...] = ()  # the arrays that say which choices are legal
    frames: int = Field(default=1, ge=1, le=32)  # how many of each stacked array the policy sees
    action_history: int = Field(default=0, ge=0, le=32)  # and how many of its own latest actions
    state: Leaf | None = None  # of the whole game, which only the critics see

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        names = [name_of(path) for path, _ in walk(self.observation)]
        if len(set(names)) < len(names):
            raise ValueError("the observation space repeats a key")
        if not 0 < self.features <= MAX_NUMBERS:
            raise ValueError(f"an observation must hold from 1 to {MAX_NUMBERS} numbers")
        if not self.action.low:
            raise ValueError("the action space is empty or has no bounds")
        if self.action_tree and flattened(self.action_tree) != self.action:
            raise ValueError("the action is not the one that its tree makes")
        stored = self.stored
        flags = [stored[name].size if name in stored else 0 for name in self.action_mask]
        if flags and not (all(flags) and sum(flags) == sum(self.action.choices)):
            raise ValueError("the action mask must have a flag for each choice")
        return self

    @property
    def features(self) -> int:
        return sum(leaf.features for _, leaf in walk(self.observation))

    @property
    def leaves(self) -> dict[str, Leaf]:
        return {name_of(path): leaf for path, leaf in walk(self.observation)}

    @property
    def stored(self) -> dict[str, Leaf]:
        """The arrays that a row keeps of what followed an action."""
        return self.leaves | self.given_mask | ({STATE: self.state} if self.state else {})

    @property
    def given_mask(self) -> dict[str, Leaf]:
        """The mask's array, if the environment gives it beside the observation."""
        if MASK not in self.action_mask:
            return {}
        return {MASK: Leaf(kind="MultiBinary", shape=(sum(self.action.choices),), dtype="bool")}

    @property
    def action_layout(self) -> ActionLayout:
        return ActionLayout(self.action, self.action_tree)

    @property
    def dtype(self) -> np.dtype:
        """Those arrays as the fields of one."""
        return np.dtype([(name, leaf.field) for name, leaf in self.stored.items()])

    @property
    def sets(self) -> dict[str, str]:
        """Each array of entities, one to a slot, and the mask that says which slots are filled."""
        leaves, found = dict(walk(self.observation)), {}
        for path, leaf in leaves.items():
            mask = (*path[:-1], f"{path[-1]}_mask") if path else None
            is_entities = leaf.kind == "Box" and leaf.shape and leaf.size
            is_entities = is_entities and not (leaf.is_image and leaf.dtype == "uint8")
            has_mask = mask in leaves and name_of(mask) not in self.action_mask
            if is_entities and mask and has_mask and leaves[mask].shape == leaf.shape[:1]:
                found[name_of(path)] = name_of(mask)
        return found

    @property
    def boxes(self) -> list[str]:
        return [name for name, leaf in self.leaves.items() if leaf.kind == "Box" and leaf.size]

    @property
    def images(self) -> list[str]:
        sets = self.sets
        return [name for name, leaf in self.leaves.items() if leaf.is_image and name not in sets]

    @property
    def grids(self) -> list[str]:
        sets = self.sets
        return [name for name, leaf in self.leaves.items() if leaf.is_grid and name not in sets]

    @property
    def stacked(self) -> list[str]:
        """The arrays that reach a network with a first axis of `frames`, the newest last."""
        single = {*self.sets, *self.sets.values(), *self.action_mask}
        images, boxes = ([n for n in own if n not in single] for own in (self.images, self.boxes))
        return (images or boxes) if self.frames > 1 else []

    @property
    def seen(self) -> dict[str, Leaf]:
        """The observation's arrays, once they are stacked, and then any latest actions."""
        leaves = self.leaves
        for name in self.stacked:
            shape = (self.frames, *leaves[name].shape)
            leaves[name] = leaves[name].model_copy(update={"shape": shape})
        if self.action_history:
            shape = (self.action_history, self.action.numbers + sum(self.action.choices))
            leaves[LATEST_ACTIONS] = Leaf(kind="Box", shape=shape, dtype="float32")
        return leaves

    @property
    def inputs(self) -> dict[str, Leaf]:
        """All that a policy is given at a step."""
        return self.seen | self.given_mask

    @property
    def input_bytes(self) -> int:
        """Of all that a policy or its critic is given at a step."""
        return sum(leaf.field.itemsize for leaf in (self.stored | self.seen).values())

    def arrays(self) -> dict[str, Leaf]:
        actions = self.action_layout.leaves.items()
        return self.leaves | {name_of(path, "action"): leaf for path, leaf in actions}

    def difference(self, found: "PolicySpec") -> str | None:
        """Why a policy for these spaces cannot act in those."""
        if found.frames != self.frames:
            return f"env.frame_stack is {found.frames}, not {self.frames}"
        if found.action_history != self.action_history:
            return f"env.action_history is {found.action_history}, not {self.action_history}"
        ours, theirs = self.arrays(), found.arrays()
        if list(ours) != list(theirs):
            return f"its spaces hold {list(theirs)}, not {list(ours)}"
        for name, field in itertools.product(ours, ("kind", "shape", "dtype", "low", "high")):
            expected, actual = getattr(ours[name], field), getattr(theirs[name], field)
            if expected != actual:
                return f"the {name} space has {field} {actual}, not {expected}"
        if found.action_mask != self.action_mask:
            return f"it has {'an' if found.action_mask else 'no'} action mask (env.action_masks)"
        return None


class Spec(Record):
    """An environment's spaces, by policy name. One agent has the one policy `default`."""

    policies: dict[Name, PolicySpec] = Field(min_length=1, max_length=64)
    frozen: dict[Name, PolicySpec] = Field(default={}, max_length=64)  # sides that never learn
    # Of a turn-based game: each player, in the order of its slot, and its side.
    seats: dict[Name, Name] = Field(default={}, max_length=64)

    @model_validator(mode="after")
    def _seats_have_sides(self) -> Self:
        if not set(self.seats.values()) <= self.sides.keys():
            raise ValueError("a seat belongs to no side")
        return self

    @property
    def sides(self) -> dict[str, PolicySpec]:
        return self.policies | self.frozen

    @property
    def roles(self) -> dict[str, PolicySpec]:
        """What can be given a player: each side, and each seat."""
        sides = self.sides
        return {seat: sides[side] for seat, side in self.seats.items()} | sides

    def only(self, purpose: str) -> tuple[str, PolicySpec]:
        """The one policy that learns, for what cannot serve several."""
        (name, spec), *others = self.policies.items()
        if others or spec.state:
            raise UserError(
                f"{purpose} is for one policy, without algo.global_state. "
                f"This config has {', '.join(self.policies)}: give all but one a player."
            )
        return name, spec

    def mismatch(self, trained: Mapping[str, PolicySpec]) -> str | None:
        """Why policies for those spaces cannot act here. Either may have some of its own."""
        if not (names := [name for name in self.policies if name in trained]):
            return f"its policies are {list(self.policies)}, not {list(trained)}"
        differences = (_for(n, trained[n].difference(self.policies[n])) for n in names)
        return next(filter(None, differences), None)

    def require_fit(self, trained: Mapping[str, PolicySpec]) -> None:
        if difference := self.mismatch(trained):
            raise UserError(f"The environment does not match this run: {difference}.")

    def require_able(self, policy: str, side: str) -> None:
        if difference := self.policies[policy].difference(self.roles[side]):
            raise UserError(f"The policy {policy} cannot play {side}: {difference}.")

    def require_same(self, found: "Spec") -> None:
        """Refuse, by field, an environment that is not the one that this run trains on."""
        if difference := self.difference(found):
            raise UserError(
                f"The environment does not match this run: {difference}. "
                "Use the run's own environment, or start a new run with another --run-dir."
            )

    def difference(self, found: "Spec") -> str | None:
        if self.policies.keys() != found.policies.keys():
            return f"its policies are {list(found.policies)}, not {list(self.policies)}"
        if self.seats != found.seats:
            return f"its seats are {found.seats}, not {self.seats}"
        for name, ours in self.policies.items():
            theirs = found.policies[name]
            if difference := _for(name, ours.difference(theirs)):
                return difference
            if ours.state != theirs.state:
                had, has = (own.state and own.state.shape for own in (ours, theirs))
                return f"with algo.global_state as it is, the state has shape {has}, not {had}"
        return None


def _for(policy: str, difference: str | None) -> str | None:
    return f"for {policy}, {difference}" if difference and policy != DEFAULT_POLICY else difference
