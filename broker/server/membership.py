"""Who is in the run."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rollcast.broker.monitoring.phase_timings import PhaseTimings
from rollcast.shared.protocol import wire
from rollcast.shared.records import MAX_NAME_LENGTH, PARTS, PartName, Role, parts_of

MAX_MEMBERS = 4096
RESERVED_NAMES = ("broker", "console")  # their logs are not a member's


@dataclass(eq=False)
class Member:
    route: bytes  # its connection
    hello: wire.Hello
    name: str
    ordinal: int
    last_heard: float
    is_idle: bool = False  # a learner of a part that the algorithm does not have
    heartbeat: wire.Heartbeat = field(default_factory=wire.Heartbeat)
    lag: int = 0  # versions of the weights, when that heartbeat came
    phase_timings: PhaseTimings = field(default_factory=PhaseTimings)

    @property
    def role(self) -> Role:
        return self.hello.role


class Membership:
    def __init__(self, parts: tuple[PartName, ...] = PARTS) -> None:
        self.parts = parts  # of the algorithm
        self._members: dict[bytes, Member] = {}
        self._holders: dict[tuple[PartName, str | None], Member] = {}
        self.departed: dict[str, Member] = {}  # the last to have each name that is now free
        self._counts: Counter[Role] = Counter()

    def __iter__(self) -> Iterator[Member]:
        return iter(list(self._members.values()))

    def __len__(self) -> int:
        return len(self._members)

    def at(self, route: bytes) -> Member | None:
        return self._members.get(route)

    def holder(self, part: PartName, policy: str | None) -> Member | None:
        """A policy's own learner, or else the one that serves all the others."""
        return self._holders.get((part, policy)) or self._holders.get((part, None))

    def rivals_of(self, hello: wire.Hello) -> dict[PartName, Member]:
        """The learners that already hold the very parts that a new one asks for."""
        held = (key for key in self._keys_of(hello) if key in self._holders)
        return {key[0]: self._holders[key] for key in held}

    def count(self, role: Role) -> int:
        return self._counts[role]

    def in_the_way_of(self, hello: wire.Hello) -> list[Member]:
        """Members with the same process, name or part as a new one."""
        rivals = self.rivals_of(hello).values()
        return [
            member
            for member in self
            if member.hello.session == hello.session
            or member.name == hello.name
            or member in rivals
        ]

    def add(self, route: bytes, hello: wire.Hello, ordinal: int, now: float) -> Member:
        is_idle = bool(parts_of(hello.role)) and not self._keys_of(hello)
        member = Member(route, hello, self._free_name(hello), ordinal, now, is_idle)
        self._members[route] = member
        self._counts[member.role] += 1
        self.departed.pop(member.name, None)
        self._holders |= dict.fromkeys(self._keys_of(hello), member)
        return member

    def remove(self, member: Member) -> None:
        del self._members[member.route]
        self._counts[member.role] -= 1
        self.departed[member.name] = member
        if len(self.departed) > MAX_MEMBERS:
            del self.departed[next(iter(self.departed))]
        self._holders = {key: own for key, own in self._holders.items() if own is not member}

    def silent(self, now: float) -> list[Member]:
        return [member for member in self if now - member.last_heard > wire.SILENCE_SECONDS]

    def _free_name(self, hello: wire.Hello) -> str:
        """The lowest free number, so that restarts do not multiply logs and metric series."""
        taken = {*RESERVED_NAMES, *(member.name for member in self)}
        stem = hello.name or "-".join(filter(None, (hello.role, hello.policy)))[:MAX_NAME_LENGTH]
        numbered = (f"{stem[: MAX_NAME_LENGTH - 5]}-{number}" for number in itertools.count())
        plain = [] if hello.name is None and hello.role == "actor" else [stem]
        return next(name for name in itertools.chain(plain, numbered) if name not in taken)

    def _keys_of(self, hello: wire.Hello) -> list[tuple[PartName, str | None]]:
        return [(part, hello.policy) for part in parts_of(hello.role) if part in self.parts]
