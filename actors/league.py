"""Keeps a member's games in step with the broker's curriculum and its past policies."""

import numpy as np

from rollcast.actors.opponents import Opponents
from rollcast.actors.startup import network_policy_type
from rollcast.shared import wire
from rollcast.shared.league import Course
from rollcast.shared.transport.link import Link


async def consult(
    link: Link, opponents: Opponents, games: int, random: np.random.Generator | None
) -> Course:
    """One past policy serves `games` games, since each that is in play costs a call a step."""
    wants_past = bool(opponents.wanted) and (
        not opponents.stored or opponents.games_with_stored >= games
    )
    league = await link.ask(wire.AskLeague(wants_past=wants_past), wire.League)
    if league.past:
        network_policy, past = await network_policy_type(), league.past.policies
        opponents.games_with_stored = 0
        opponents.stored = {
            player: [network_policy(past[player.name], random)]
            for player in opponents.wanted
            if player.name in past
        }
    return league.course
