"""Who is in the run."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rollcast.broker.timesheet import Timesheet
from rollcast.shared import wire
from rollcast.shared.records import MAX_NAME_LENGTH, HalfName, Role, halves_of

MAX_MEMBERS = 4096
RESERVED_NAMES = ("broker", "console")  # their logs are not a member's


@dataclass(eq=False)
class Member:
    route: bytes  # its connection
    hello: wire.Hello
    name: str
    ordinal: int
    last_heard: float
    heartbeat: wire.Heartbeat = field(default_factory=wire.Heartbeat)
    lag: int = 0  # versions of the weights, when that heartbeat came
    timesheet: Timesheet = field(default_factory=Timesheet)

    @property
    def role(self) -> Role:
        return self.hello.role


class Membership:
    def __init__(self) -> None:
        self._members: dict[bytes, Member] = {}
        self._holders: dict[HalfName, Member] = {}
        self.departed: dict[Role, Member] = {}  # the last of each role that now has none
        self._counts: Counter[Role] = Counter()

    def __iter__(self) -> Iterator[Member]:
        return iter(list(self._members.values()))

    def __len__(self) -> int:
        return len(self._members)

    def at(self, route: bytes) -> Member | None:
        return self._members.get(route)

    def holder(self, half: HalfName) -> Member | None:
        return self._holders.get(half)

    def count(self, role: Role) -> int:
        return self._counts[role]

    def in_the_way_of(self, hello: wire.Hello) -> list[Member]:
        """Members with the same process, name or half as a newcomer."""
        halves = set(halves_of(hello.role))
        return [
            member
            for member in self
            if member.hello.session == hello.session
            or member.name == hello.name
            or halves.intersection(halves_of(member.role))
        ]

    def admit(self, route: bytes, hello: wire.Hello, ordinal: int, now: float) -> Member:
        member = Member(route, hello, self._free_name(hello), ordinal, now)
        self._members[route] = member
        self._counts[member.role] += 1
        self.departed.pop(member.role, None)
        self._holders |= dict.fromkeys(halves_of(hello.role), member)
        return member

    def remove(self, member: Member) -> None:
        del self._members[member.route]
        self._counts[member.role] -= 1
        if not self._counts[member.role]:
            self.departed[member.role] = member
        for half in halves_of(member.role):
            del self._holders[half]

    def silent(self, now: float) -> list[Member]:
        return [member for member in self if now - member.last_heard > wire.SILENCE_SECONDS]

    def _free_name(self, hello: wire.Hello) -> str:
        """The lowest free number, so that restarts do not multiply logs and metric series."""
        taken = {*RESERVED_NAMES, *(member.name for member in self)}
        stem = hello.name or hello.role
        numbered = (f"{stem[: MAX_NAME_LENGTH - 5]}-{number}" for number in itertools.count())
        plain = [] if hello.name is None and hello.role == "actor" else [stem]
        return next(name for name in itertools.chain(plain, numbered) if name not in taken)
