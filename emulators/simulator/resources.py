"""What a simulator holds: its environments, their worker ids, and locks on their equipment."""

import contextlib
import hashlib
import itertools
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rollcast.emulators.simulator import host_locks
from rollcast.emulators.simulator.messages import Owner
from rollcast.emulators.simulator.watchdog import CLOSING_SECONDS, HURRIED_SECONDS
from rollcast.shared.config.schema import EnvSettings
from rollcast.shared.errors import UserError

_MARGIN_SECONDS = 2.0  # for a watchdog to clear up after its time limit


class Resources:
    """`keep` is given each lock that must be held until the environments' own programs end."""

    def __init__(
        self, member: Owner | None = None, keep: Callable[[int], None] = lambda lock: None
    ) -> None:
        self._member = member
        self._keep = keep
        self._to_close = contextlib.ExitStack()
        self._invitation: int | None = None
        self._next_number = 0

    def add(self, env: Any) -> None:
        if hasattr(env, "close"):
            self._to_close.callback(env.close)

    def close(self) -> None:
        """Every environment is closed, even if another's close() raises."""
        if self._invitation is not None:
            os.close(self._invitation)
        self._to_close.close()

    def take_numbers(self, count: int) -> int:
        """The first of that many in a row, which no other live copy on this host has."""
        starts = itertools.count(self._next_number)
        first = next(first for first in starts if self.reserve_numbers(first, count))
        self._next_number = first + count
        return first

    def reserve_numbers(self, first: int, count: int) -> bool:
        return self._hold(*(f"worker-{number}" for number in range(first, first + count)))

    def wait_for_turn(self, env: EnvSettings, *, is_numbered: bool) -> None:
        """A real-time environment whose copies cannot be told apart may be a single robot."""
        member, is_exclusive = self._member, env.may_drive_equipment and not is_numbered
        timeout = CLOSING_SECONDS if member and env.realtime else HURRIED_SECONDS
        give_up = time.monotonic() + timeout + _MARGIN_SECONDS
        # A member that has been killed and restarted may have left a copy that is still closing.
        is_free = not member or _until(
            lambda: self._hold(f"member-{_digest(member.run_id, member.name)}"), give_up
        )
        if is_exclusive and not (is_free and _until(lambda: self._hold_equipment(env), give_up)):
            raise UserError(
                f"env.realtime: another copy of {env.id} is open on this machine, and both would "
                "drive the same equipment. Stop the command that has it. If each copy has "
                "equipment of its own, give the factory a `worker_id` parameter."
            )

    def _hold_equipment(self, env: EnvSettings) -> bool:
        """Lock the equipment. Other actors of the same run may share it until the holder closes."""
        equipment = f"equipment-{_digest(env.id, env.kwargs, Path.cwd())}"
        invitation = f"{equipment}-{_digest(self._member.run_id)}" if self._member else None
        if not self._hold(equipment):
            return invitation is not None and host_locks.is_taken(invitation)
        self._invitation = host_locks.take(invitation) if invitation else None
        return True

    def _hold(self, *names: str) -> bool:
        """All of them, or none."""
        with contextlib.ExitStack() as undo:
            taken = []
            for name in names:
                if (lock := host_locks.take(name)) is None:
                    return False
                undo.callback(os.close, lock)
                taken.append(lock)
            undo.pop_all()
        for lock in taken:
            self._keep(lock)
        return True


def _until(attempt: Callable[[], bool], give_up: float) -> bool:
    while not attempt():
        if time.monotonic() > give_up:
            return False
        time.sleep(0.05)
    return True


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]
