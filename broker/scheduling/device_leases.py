"""Decides which member leases each Android device."""

from collections.abc import Collection, Sequence

from rollcast.broker.server.membership import Member
from rollcast.shared.protocol.status import DeviceStatus

OPENING_SECONDS = 2.0  # in which those who held devices under an earlier broker can say so


class Leases:
    """A device is free only once its holder has released it, or has gone.

    Working devices are shared evenly among the actors, less one for each evaluator at work. A
    parked device stays with an actor, on top of its share. One that a person has taken over keeps
    its holder.
    """

    def __init__(self, names: Sequence[str], now: float) -> None:
        self.devices = {name: DeviceStatus(name=name) for name in names}
        self._holders: dict[str, Member] = {}
        self._opens = now + OPENING_SECONDS

    def renew(
        self,
        member: Member,
        held: Sequence[DeviceStatus],
        actors: Collection[Member],
        borrowers: Collection[Member],
        now: float,
        taken: Collection[str] = (),
    ) -> list[str]:
        """The devices that this member is to hold. A person has those that are `taken`."""
        self.release(member)
        for status in held:
            if status.name in self.devices and status.name not in self._holders:
                self._grant(status, member)
        free = [n for n in self.devices if n not in self._holders and now >= self._opens]
        # What is taken away should be a device that is known to work.
        own = sorted(self._of(member), key=lambda n: self.devices[n].activity == "playing")
        idle = {name for name, status in self.devices.items() if status.parked}
        working = sorted((n for n in own + free if n not in idle), key=lambda n: n not in taken)
        if member in actors:
            # The remainder stays with those who have it, so that no episode is cut for nothing.
            ranked = sorted(actors, key=lambda each: -len(set(self._of(each)) - idle))
            share = _share(member, ranked, len(self.devices) - len(idle) - len(borrowers))
            kept = [name for name in own + free if name in idle or name in taken]
            names = list(dict.fromkeys(working[:share] + kept))
        else:
            names = [name for name in own if name in taken] or working[: member in borrowers]
        for name in set(names).intersection(free):
            self._grant(self.devices[name], member)
        return names

    def holder(self, name: str) -> Member | None:
        return self._holders.get(name)

    def release(self, member: Member) -> None:
        for name in self._of(member):
            del self._holders[name]
            freed = {"holder": None, "activity": "free"}
            self.devices[name] = self.devices[name].model_copy(update=freed)

    def _grant(self, status: DeviceStatus, member: Member) -> None:
        self._holders[status.name] = member
        self.devices[status.name] = status.model_copy(update={"holder": member.name})

    def _of(self, member: Member) -> list[str]:
        return [name for name in self.devices if self._holders.get(name) is member]


def _share(member: Member, actors: Collection[Member], devices: int) -> int:
    """This actor's number of devices. The remainder goes to the first actors."""
    each, left_over = divmod(max(0, devices), len(actors))
    return each + (list(actors).index(member) < left_over)
