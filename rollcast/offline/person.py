"""A person at the terminal, as a player of a turn-based game."""

import signal
from collections.abc import Mapping

import numpy as np

from rollcast.actors.env_loop import OpponentFn
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.multi_agent.opponents import with_each_wrapped
from rollcast.actors.policies.base import Decision, Policy
from rollcast.emulators.pool import NumericInfo, Pool
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_MARKS = "XO"  # of a board's two planes: the player's own pieces, and the other's
_VERDICTS = {1: "You win.", 0: "It is a draw.", -1: "You lose."}


class Resigned(Exception):
    """The person has had enough."""


class Person(Policy):
    """`look` must be awaited after each step, since the game is in another process."""

    def __init__(self, pool: Pool) -> None:
        sides = pool.spec.sides.values()
        has_moves = all(own.action.kind == "Discrete" for own in sides)
        if not (isinstance(pool, SimulatorPool) and pool.spec.seats and has_moves):
            raise UserError("A human can play only a turn-based game with Discrete actions.")
        self._pool, self._seats = pool, list(pool.spec.seats)
        self._text = ""

    async def look(self) -> None:
        self._text = await self._pool.render_text()

    def watching(
        self, policies: Mapping[str, Policy], opponent_fn: OpponentFn
    ) -> tuple[dict[str, Policy], OpponentFn]:
        """The same players, whose moves are now printed."""
        return with_each_wrapped(
            policies,
            opponent_fn,
            lambda own, _: own if own is self else _Announced(own, self._seats),
        )

    def act(self, slots: Array, observations: Array) -> Decision:
        seat = self._seats[slots.item()]
        spec = self._pool.spec.roles[seat]
        moves = np.arange(spec.action.low[0], spec.action.high[0] + 1).astype(spec.action.dtype)
        legal = moves[Masks(spec).allows(observations.repeat(len(moves)), moves)].tolist()
        print(f"\n{self._text.rstrip() or _drawn(spec, observations, moves)}")
        words = [str(move) for move in legal]
        while (answer := _ask(f"Your move as {seat} ({', '.join(words)}; q quits): ")) not in words:
            print("That is not a legal move.")
        return Decision(np.array([int(answer)], spec.action.dtype))

    def reset(self, slots: Array) -> None:
        pass

    def hear_of(self, match: Match) -> None:
        own = [
            seat
            for seat, side in match.seats.items()
            if self in map(match.opponents.get, (seat, side))
        ]
        for seat in own:
            verdict = _VERDICTS[match.seat_outcomes.get(seat, 0)]
            print(f"{seat}: {verdict}" if own[1:] else verdict)


class _Announced(Policy):
    def __init__(self, policy: Policy, seats: list[str]) -> None:
        self._policy, self._seats = policy, seats

    def act(self, slots: Array, observations: Array) -> Decision:
        decision = self._policy.act(slots, observations)
        print(f"{self._seats[slots.item()]} plays {decision.actions.item()}.")
        return decision

    def reset(self, slots: Array) -> None:
        self._policy.reset(slots)

    def conclude(self, slot: int) -> NumericInfo:
        return self._policy.conclude(slot)


def _ask(prompt: str) -> str:
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # to break into the wait
    try:
        answer = input(prompt).strip().lower()
    except (EOFError, KeyboardInterrupt):
        print()
        raise Resigned from None
    finally:
        signal.signal(signal.SIGINT, before)
    if answer in ("q", "quit"):
        raise Resigned
    return answer


def _drawn(spec: PolicySpec, observations: Array, moves: Array) -> str:
    """For a game with no text of its own, whose observation is a board with a plane for each side.

    The moves are marked if there is one for each cell, or for each column.
    """
    boards = [name for name, leaf in spec.leaves.items() if leaf.shape[2:] == (len(_MARKS),)]
    if not boards:
        raise UserError('This game cannot be shown as text. Give it the render mode "ansi".')
    planes = observations[boards[0]][0]
    height, width, _ = planes.shape
    empty = moves.astype(str).reshape(height, width) if len(moves) == height * width else "."
    cells = np.select([planes[..., 0] != 0, planes[..., 1] != 0], list(_MARKS), empty)
    rows = [*cells.tolist(), *([moves.tolist()] if len(moves) == width else [])]
    size = 1 + len(str(moves.max()))
    lines = ["".join(f"{cell:>{size}}" for cell in row) for row in rows]
    return "\n".join([*lines, f"You are {_MARKS[0]}."])
