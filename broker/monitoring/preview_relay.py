"""Passes dashboards' subscriptions to actors, and keeps the newest tile for each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rollcast.broker.scheduling.device_leases import Leases
from rollcast.broker.server.membership import Member, Membership
from rollcast.shared.errors import Malformed
from rollcast.shared.protocol.previews import (
    EXPIRY_SECONDS,
    MAX_PICTURE_BYTES,
    MAX_SUBSCRIPTIONS,
    Subscription,
    Tile,
    merged,
)

PICTURE_SHARE = 0.07  # of a core, for all the members of a host together
_MAX_LISTED = 1024


class PreviewRelay:
    """With no subscription, it holds nothing and costs nothing."""

    def __init__(self, members: Membership, leases: Leases) -> None:
        self._members, self._leases = members, leases
        self._watchers: dict[
            bytes, tuple[float, Sequence[Subscription]]
        ] = {}  # with when they expire
        self._shown: dict[str, tuple[int, Tile]] = {}
        self.subscriptions: dict[str, Subscription] = {}
        self.serial = 0

    def watch(
        self, route: bytes, subscriptions: Sequence[Subscription], now: float
    ) -> list[Member]:
        """Set one dashboard's subscriptions, and return the members that a change affects.

        Most calls only renew the same subscriptions.
        """
        _, earlier = self._watchers.get(route, (0, []))
        self._watchers[route] = now + EXPIRY_SECONDS, subscriptions
        if subscriptions == earlier:
            return []
        before = self.tasks()
        self.forget(now)
        after = self.tasks()
        return [
            each for each in before.keys() | after.keys() if before.get(each) != after.get(each)
        ]

    def forget(self, now: float) -> None:
        self._watchers = {r: own for r, own in self._watchers.items() if own[0] > now and own[1]}
        self.subscriptions = merged(
            subscription for _, own in self._watchers.values() for subscription in own
        )
        self._shown = {key: own for key, own in self._shown.items() if key in self.subscriptions}

    @property
    def taken(self) -> set[str]:
        return {key for key, subscription in self.subscriptions.items() if subscription.is_taken}

    def owners(self) -> dict[str, Member | None]:
        return {key: owner for key, owner, _ in self._environments()}

    def tasks(self) -> dict[Member, tuple[list[Subscription], float]]:
        """Each member's subscriptions, and the share of a core that it may spend on them."""
        owners, subscriptions = self.owners() if self.subscriptions else {}, defaultdict(list)
        for key, subscription in self.subscriptions.items():
            if owner := owners.get(key):
                subscriptions[owner].append(subscription)
        busy = Counter(member.hello.host for member in subscriptions)
        return {
            m: (own[:MAX_SUBSCRIPTIONS], PICTURE_SHARE / busy[m.hello.host])
            for m, own in subscriptions.items()
        }

    def store(self, member: Member, tiles: Iterable[Tile]) -> None:
        owners = self.owners()
        for tile in tiles:
            if tile.picture is not None and tile.picture.nbytes > MAX_PICTURE_BYTES:
                raise Malformed(f"a picture may have {MAX_PICTURE_BYTES >> 20} MiB")
            if tile.id in self.subscriptions and owners.get(tile.id) is member:
                self.serial += 1
                self._shown[tile.id] = self.serial, tile

    def shown(self, subscriptions: Iterable[Subscription], after: int) -> list[Tile]:
        found = filter(None, (self._shown.get(subscription.id) for subscription in subscriptions))
        return [tile for serial, tile in found if serial > after]

    def listed(self) -> list[Tile]:
        tiles = []
        for key, owner, is_device in self._environments():
            tile = Tile(id=key, member=owner.name if owner else None, is_device=is_device)
            if is_device:
                device = self._leases.devices[key]
                tile.status, tile.trouble = device.activity, device.parked
            elif owner and (seconds := owner.heartbeat.hung_seconds):
                tile.trouble = f"It has not answered for {seconds:,} s."
            tiles.append(tile)
        return tiles

    def _environments(self) -> Iterator[tuple[str, Member | None, bool]]:
        yield from ((name, self._leases.holder(name), True) for name in self._leases.devices)
        env_indices = (
            (f"{member.name}.{env_index}", member, False)
            for member in sorted(self._members, key=lambda each: (len(each.name), each.name))
            for env_index in member.heartbeat.env_indices
        )
        yield from islice(env_indices, _MAX_LISTED)
