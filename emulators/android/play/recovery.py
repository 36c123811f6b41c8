"""Decides what is tried when a device fails: each time, something stronger."""

from typing import Literal

Remedy = Literal["reconnect", "restart the game", "restart the device", "park"]


class Escalation:
    def __init__(self, *, can_restart_device: bool) -> None:
        self._remedies: list[Remedy] = ["reconnect", "restart the game", "park"]
        if can_restart_device:
            self._remedies.insert(2, "restart the device")
        self._failures = 0

    def failed(self) -> Remedy:
        """A parked device stays at the last, so that it is not restarted again and again."""
        self._failures += 1
        return self._remedies[min(self._failures, len(self._remedies)) - 1]

    def worked(self) -> None:
        self._failures = 0
