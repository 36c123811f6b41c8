"""Fetches the curriculum's stage weights and past policies from the broker."""

from rollcast.actors.multi_agent.opponents import Opponents
from rollcast.actors.startup import load_torch
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.transport.link import Link


async def refresh(link: Link, opponents: Opponents, games: int, *, samples: bool) -> StageWeights:
    """Return the stage weights, and replace past opponents that have played `games` games."""
    league = await link.ask(
        wire.AskLeague(wants_past=opponents.wants_past(games)), wire.LeagueReply
    )
    if league.past:
        await load_torch()
        opponents.set_past(league.past, link.config.calf, samples=samples)
    return league.stage_weights
