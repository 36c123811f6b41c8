"""Fetches the curriculum's stage weights and past policies from the broker."""

import numpy as np

from rollcast.actors.multi_agent.opponents import Opponents
from rollcast.actors.policies.loading import is_playable, trained
from rollcast.actors.startup import load_torch
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.transport.link import Link


async def refresh(
    link: Link, opponents: Opponents, games: int, random: np.random.Generator, *, samples: bool
) -> StageWeights:
    """Return the stage weights, and replace the past opponents once they have played `games` games.

    They are shared between games because each policy in play costs a forward pass at every step.
    """
    wants_past = bool(opponents.wanted) and (
        not opponents.stored or opponents.games_with_stored >= games
    )
    league = await link.ask(wire.AskLeague(wants_past=wants_past), wire.LeagueReply)
    if league.past:
        await load_torch()
        past, calf = league.past.policies, link.config.calf
        opponents.games_with_stored = 0
        opponents.stored = {
            player: [trained(past[player.name], calf, random, samples=samples)]
            for player in opponents.wanted
            if player.name in past and is_playable(past[player.name], calf)
        }
    return league.stage_weights
