"""Keeps a member's games in step with the broker's curriculum and its past policies."""

import numpy as np

from rollcast.actors.multi_agent.opponents import Opponents
from rollcast.actors.policies.loading import is_playable, trained
from rollcast.actors.startup import load_torch
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.transport.link import Link


async def consult(
    link: Link, opponents: Opponents, games: int, random: np.random.Generator, *, samples: bool
) -> StageWeights:
    """One past policy serves `games` games, since each that is in play costs a call a step."""
    wants_past = bool(opponents.wanted) and (
        not opponents.stored or opponents.games_with_stored >= games
    )
    league = await link.ask(wire.AskLeague(wants_past=wants_past), wire.League)
    if league.past:
        await load_torch()
        past, calf = league.past.policies, link.config.calf
        opponents.games_with_stored = 0
        opponents.stored = {
            player: [trained(past[player.name], calf, random, samples=samples)]
            for player in opponents.wanted
            if player.name in past and is_playable(past[player.name], calf)
        }
    return league.course
