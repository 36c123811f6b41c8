"""The players that `--play` names, and the stored policies that they stand for."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from rollcast.actors.multi_agent.seating import PAST_SELVES
from rollcast.actors.policies.base import Policy
from rollcast.actors.policies.loading import trained
from rollcast.actors.startup import load_torch
from rollcast.shared.config.schema import Config
from rollcast.shared.config.teams import PAST, Player
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import named, select

HUMAN = Player("human", "human")


def parse(plays: Sequence[str]) -> dict[str, Player]:
    opponents = {}
    for play in plays:
        side, equals, text = play.partition("=")
        if not equals:
            raise UserError(f"--play takes SIDE=PLAYER, such as red=random, not {play!r}.")
        opponents[side.strip()] = player_of(text, "--play")
    return opponents


def player_of(text: str, flag: str) -> Player:
    word = text.strip().lower()
    if word in (HUMAN.name, PAST):
        return HUMAN if word == HUMAN.name else PAST_SELVES
    try:
        return Player.of(text)
    except ValueError as error:
        raise UserError(f"{flag}: {error}, @best or @RUN_DIR.") from None


def named_fully(players: Mapping[str, Player], spec: Spec) -> dict[str, Player]:
    """A bare `past` is that of the side's own policy, or else of one that can play it."""

    def policy_for(role: str) -> str:
        side = spec.seats.get(role, role)
        able = [name for name, own in spec.policies.items() if own == spec.sides.get(side)]
        return side if side in spec.policies else next(iter(able), side)

    return {role: own._replace(name=own.name or policy_for(role)) for role, own in players.items()}


def require_players(players: Mapping[str, Player], spec: Spec, own: Collection[str]) -> None:
    """Check that somebody can play every side. `own` names the policies being evaluated."""
    for side in players.keys() - spec.roles.keys():
        raise UserError(f"--play: there is no side {side!r}. There are {', '.join(spec.roles)}.")
    for side, policy in (spec.seats or {name: name for name in spec.sides}).items():
        player = players.get(side) or players.get(policy) or Player("policy", policy)
        if player.kind != "policy" or player.when:
            continue
        if player.name not in own:
            raise UserError(
                f"Nobody plays {side}: there is no policy {player.name!r} here. "
                f"Name a run directory that has it, or give --play {side}=PLAYER."
            )
        spec.require_able(player.name, side)


async def stored(
    players: Iterable[tuple[str, Player]],
    spec: Spec,
    run: RunDirectory | None,
    config: Config,
    random: np.random.Generator,
) -> dict[Player, list[Policy]]:
    """Another run's policy plays under that run's shield, if it has one."""
    found: dict[Player, list[Policy]] = {}
    for player, side in {player: side for side, player in players}.items():
        for artefact in _artefacts(player, run) if player.when else ():
            if difference := artefact.architecture.spec.difference(spec.roles[side]):
                raise UserError(f"{player.name}@{player.when} cannot play {side}: {difference}.")
            await load_torch()
            own = RunDirectory(player.when).config() if _is_of_another_run(player) else config
            found.setdefault(player, []).append(trained(artefact, own.calf, random))
    return found


def _is_of_another_run(player: Player) -> bool:
    return player.when not in (PAST, "best") and not player.when.isdecimal()


def _artefacts(player: Player, run: RunDirectory | None) -> list[Artefact]:
    name, when = player.name, player.when
    if _is_of_another_run(player):
        taken = select(RunDirectory.existing(when))
        print(f"{name}@{when} is {taken}.", file=sys.stderr)
        return [named(taken.artefacts, name)]
    if run is None:
        raise UserError(f"{name}@{when} needs a run directory. Name one.")
    if when == "best":
        return [named(select(run, when).artefacts, name)]
    kept = run.past.steps()
    wanted = kept if when == PAST else [steps for steps in kept if steps <= int(when)][-1:]
    if found := [past for steps in wanted if (past := run.past.load(steps))]:
        named(found[-1].policies, name)  # an early one may lack a policy that was warming up
        return [past.policies[name] for past in found if name in past.policies]
    have = (
        f"The earliest is from step {kept[0]:,}" if kept else "It has none: see self_play.interval"
    )
    raise UserError(f"{run.path} has no past policy for {name}@{when}. {have}.")
