"""Who sits where in a turn-based game: in self-play, and in evaluations from each seat."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rollcast.actors.multi_agent.match import Match
from rollcast.shared.config.teams import PAST, RANDOM, Player
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.league import Matchup

Lineup = Mapping[str, Player]  # a game's opponents, by side or by seat

# The usual opponents. A policy with no name is each seat's own.
AT_RANDOM, PAST_SELVES = Player("random", RANDOM), Player("policy", "", PAST)


def in_training(spec: Spec, given: Lineup) -> list[Lineup]:
    """In every second game all free seats learn. In the others one does, against past selves."""
    if not _is_contested(spec, given):
        return [given]
    return [each for lineup in from_each_seat(spec, given, PAST_SELVES) for each in (given, lineup)]


def in_evaluation(
    spec: Spec, given: Lineup, against: Sequence[Player] = (AT_RANDOM, PAST_SELVES)
) -> dict[Player | None, list[Lineup]]:
    """By opponent. If there are no seats to take turns in, the only one is None."""
    if not _is_contested(spec, given):
        return {None: [given]}
    return {opponent: from_each_seat(spec, given, opponent) for opponent in against}


def from_each_seat(spec: Spec, given: Lineup, opponent: Player) -> list[Lineup]:
    """For each free seat, a lineup in which the opponent has all the other free ones."""
    free = _free_seats(spec, given)
    players = {seat: opponent._replace(name=opponent.name or spec.seats[seat]) for seat in free}
    return [{**given, **{s: own for s, own in players.items() if s != seat}} for seat in free]


def matchups(played: Mapping[Player | None, Sequence[Match]]) -> list[Matchup]:
    """Of the games against each opponent of `in_evaluation`."""
    return [each for who, games in played.items() if who for each in _by_seat(who, games)]


def _by_seat(opponent: Player, matches: Sequence[Match]) -> list[Matchup]:
    found = []
    for seat, side in matches[0].seats.items() if matches else ():
        own = [match for match in matches if not match.opponents.keys() & {seat, side}]
        if counts := Counter(match.seat_outcomes.get(seat, 0) for match in own):
            found.append(
                Matchup(
                    opponent=str(opponent),
                    seat=seat,
                    policy=side,
                    wins=counts[1],
                    draws=counts[0],
                    losses=counts[-1],
                )
            )
    return found


def _free_seats(spec: Spec, given: Lineup) -> list[str]:
    return [seat for seat, side in spec.seats.items() if not given.keys() & {seat, side}]


def _is_contested(spec: Spec, given: Lineup) -> bool:
    return len(_free_seats(spec, given)) > 1
