"""What the config says of a browser game: its spaces, and which policy each agent belongs to."""

import math
from collections.abc import Mapping

from pydantic import ValidationError

from rollcast.emulators.adapters import policy_mapping
from rollcast.emulators.adapters.action_masks import with_masks
from rollcast.shared.config.browser import BrowserSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.actions import ActionLayout, flattened
from rollcast.shared.data.spaces import Branch, Leaf, Space
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array, first_problem

_FLAG_ABOVE = 0.5
_BYTES_A_NUMBER = 32  # in JSON, at most
_SPARE_BYTES = 64 << 10


def spec_of(config: Config) -> Spec:
    try:
        tree = _hybrid(config.browser)
        action = flattened(tree) if tree else _action(config.browser)
        own = PolicySpec(observation=_observation(config.browser), action=action, action_tree=tree)
    except ValidationError as error:
        raise UserError(f"browser.observation is unusable ({first_problem(error)}).") from None
    own = with_masks(own, config.env)
    return policy_mapping.spec_of({f"{role}-0": own for role in config.browser.agents}, config)


def role_of(agent: str, stated: str | None, settings: BrowserSettings) -> str | None:
    """The one that it states, or else by its id. Where the config has one, every agent has it."""
    roles = list(settings.agents)
    if len(roles) == 1:
        return roles[0]
    return next((each for each in (stated, policy_mapping.prefix_of(agent)) if each in roles), None)


def side_of(agent: str, role: str | None, config: Config) -> str:
    return policy_mapping.side_of(f"{role}-0" if role else agent, config)


def max_reply_bytes(settings: BrowserSettings) -> int:
    shapes = settings.observation
    numbers = sum(map(math.prod, shapes.values() if isinstance(shapes, Mapping) else [shapes]))
    return _SPARE_BYTES + _BYTES_A_NUMBER * numbers * sum(settings.agents.values())


def _observation(settings: BrowserSettings) -> Space:
    shapes = settings.observation
    if not isinstance(shapes, Mapping):
        return _box(shapes)
    return Branch(kind="Dict", parts=tuple((name, _box(shapes[name])) for name in sorted(shapes)))


def _box(shape: tuple[int, ...]) -> Leaf:
    leaf = Leaf(kind="Box", shape=shape, dtype="float32")
    return leaf.model_copy(update={"is_picture": leaf.has_colours})


def _hybrid(settings: BrowserSettings) -> Branch | None:
    """A Dict of the fields, if some are numbers of choices and some are not. A flag is a choice."""
    if len({isinstance(control, int) for control in settings.actions.values()}) < 2:
        return None
    parts = []
    for name, control in settings.actions.items():
        if isinstance(control, tuple):
            leaf = Leaf(kind="Box", shape=(), dtype="float32", low=control[:1], high=control[1:])
        else:
            last = 1 if control == "flag" else control - 1
            leaf = Leaf(kind="Discrete", shape=(), dtype="int64", low=(0,), high=(last,))
        parts.append((name, leaf))
    return Branch(kind="Dict", parts=tuple(parts))


def controls_of(action: Array, settings: BrowserSettings) -> dict[str, object]:
    """A stored action's fields, as JSON has them."""
    if tree := _hybrid(settings):
        values = [own.item() for own in ActionLayout(flattened(tree), tree).split(action).values()]
    else:
        values = action.ravel().tolist()
    named = zip(settings.actions.items(), values, strict=True)
    return {name: own > _FLAG_ABOVE if kind == "flag" else own for (name, kind), own in named}


def _action(settings: BrowserSettings) -> Leaf:
    controls = list(settings.actions.values())
    bounds = [
        (0, 1) if each == "flag" else (0, each - 1) if isinstance(each, int) else each
        for each in controls
    ]
    low, high = zip(*bounds, strict=True)
    if not isinstance(controls[0], int):
        flags = tuple(index for index, each in enumerate(controls) if each == "flag")
        shape = (len(controls),)
        return Leaf(kind="Box", shape=shape, dtype="float32", low=low, high=high, flags=flags)
    if len(controls) == 1:
        return Leaf(kind="Discrete", shape=(), dtype="int64", low=low, high=high)
    return Leaf(kind="MultiDiscrete", shape=(len(controls),), dtype="int64", low=low, high=high)
