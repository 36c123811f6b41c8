"""Sorts a game's agents into sides, and checks that somebody can play each."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from rollcast.shared.config.schema import Config
from rollcast.shared.config.teams import Player
from rollcast.shared.data.spaces import Leaf, without_pictures
from rollcast.shared.data.spec import DEFAULT_POLICY, PolicySpec, Spec
from rollcast.shared.errors import UserError

_NUMBER = re.compile(r"[-_ .]?\d+$")
_MAX_SIDES = 64
_PLAYERS = "player"  # the policy that players share, if their ids have no prefix in common


def prefix_of(agent: object) -> str:
    """`hider` for `hider-0`, `hider_1` and `hider`."""
    return _as_a_name(_NUMBER.sub("", str(agent)[:200]))


def _as_a_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:48] or DEFAULT_POLICY


def claimant_of(agent: object, config: Config) -> str | None:
    """The first policy in the config that lists this agent, or else one that has its id."""
    for name, settings in config.policies.items():
        if any(own == str(agent) or fnmatchcase(str(agent), own) for own in settings.agents):
            return name
    namesake = config.policies.get(str(agent))
    return str(agent) if namesake and not namesake.agents else None


def side_of(agent: object, config: Config) -> str:
    return claimant_of(agent, config) or prefix_of(agent)


def seats_of(agents: Mapping[str, PolicySpec], config: Config) -> dict[str, str]:
    """The side of each player of a turn-based game. Those with the same spaces share one."""
    free = {agent: own for agent, own in agents.items() if not claimant_of(agent, config)}
    seats = {}
    for agent, spaces in agents.items():
        alike = [other for other, own in free.items() if own == spaces]
        if agent not in free:
            seats[agent] = side_of(agent, config)
        elif len(alike) < len(free):
            seats[agent] = _as_a_name(f"like_{alike[0]}" if alike[1:] else agent)
        else:
            prefix, *others = {prefix_of(each) for each in alike}
            seats[agent] = _PLAYERS if others or (alike[1:] and prefix in agents) else prefix
    for agent, side in seats.items():
        if side in seats and side != agent:
            raise UserError(
                f"{agent} would be played by the policy {side}, which is another player's id. "
                "Give that policy another name, as with --set 'policies.all.agents=[\"*\"]'."
            )
    return seats


def spec_of(
    agents: Mapping[str, PolicySpec],
    config: Config,
    state: Leaf | None = None,
    *,
    has_seats: bool = False,
) -> Spec:
    """`agents` has each one's spaces, and `state` is that of the game, if it has one."""
    sides: dict[str, PolicySpec] = {}
    seats = seats_of(agents, config) if has_seats else {}
    for agent, spaces in agents.items():
        side = seats.get(agent) or side_of(agent, config)
        if difference := sides.setdefault(side, spaces).difference(spaces):
            raise UserError(
                f"{agent} cannot share the policy {side}: {difference}. "
                f"Give it one of its own, as with --set 'policies.other.agents=[\"{agent}\"]'."
            )
    if len(sides) > _MAX_SIDES:
        raise UserError(
            f"The agents make {len(sides)} policies, and a run may have {_MAX_SIDES}. "
            "Have them share, as with --set 'policies.all.agents=[\"*\"]'."
        )
    for name in {
        *config.policies,
        *(side for players in config.opponents_by_stage for side in players),
    } - {*sides, *seats}:
        raise UserError(
            f"The config names the policy {name}, which has no agent. The agents are "
            f"{', '.join(agents):.300}, and their policies {', '.join(sides)}."
        )
    learning = {
        name for name in sides if any(name not in players for players in config.opponents_by_stage)
    }
    has_no_seat = seats and any(
        all(seat in players or side in players for seat, side in seats.items())
        for players in config.opponents_by_stage
    )
    if not learning or has_no_seat:
        raise UserError("Every side has a player, so nothing would learn. Leave one without.")
    sides = {name: _as_seen(own, config.of(name)) for name, own in sides.items()}
    spec = Spec(
        policies={n: _with_state(sides[n], n, config, state) for n in sides if n in learning},
        frozen={name: own for name, own in sides.items() if name not in learning},
        seats=seats,
    )
    for players in config.opponents_by_stage:
        for side, player in players.items():
            _require_fit(player, side, spec)
    _require_judges(config, spec)
    return spec


def _require_judges(config: Config, spec: Spec) -> None:
    """Require a stage with several learning sides to say whose wins count.

    One of them always wins, which says nothing of either's skill.
    """
    stages = config.curriculum.stages
    for stage, players in zip(stages, config.opponents_by_stage, strict=False):
        learning = [name for name in spec.policies if name not in players]
        is_gate = stage is not stages[-1] and config.curriculum.needed(stage)
        if not learning:
            raise UserError(f"In the stage {stage.name}, every side has a player. Leave one out.")
        if stage.policy not in learning and (stage.policy or (is_gate and learning[1:])):
            raise UserError(
                f"Give the stage {stage.name} a `policy` whose wins count: {' or '.join(learning)}."
            )


def _as_seen(spaces: PolicySpec, config: Config) -> PolicySpec:
    spec = spaces.model_copy(update=config.env.history)
    if config.algo.scaling == "fixed":
        spec.observation = without_pictures(spec.observation)
    if spec.frames > 1 and not spec.stacked:
        raise UserError("env.frame_stack: the observation has no Box to stack. Set it to 1.")
    return spec


def _with_state(spec: PolicySpec, name: str, config: Config, state: Leaf | None) -> PolicySpec:
    if not config.of(name).algo.global_state:
        return spec
    if state is None:
        raise UserError(
            "algo.global_state needs a PettingZoo environment with state() and a state_space "
            "that is one array. Add those, or leave the key out."
        )
    return spec.model_copy(update={"state": state})


def _require_fit(player: Player, side: str, spec: Spec) -> None:
    if player.kind != "policy":
        return
    if player.name not in spec.policies:
        raise UserError(
            f"{side} is to be played by {player.name}, which is no policy that learns here. "
            f"Give one of {', '.join(spec.policies)}, random, or a script such as rule.py:act."
        )
    spec.require_able(player.name, side)
