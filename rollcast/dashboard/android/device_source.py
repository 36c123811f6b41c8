"""Devices with no run, which this process reaches itself."""

import logging
import shlex
import tempfile
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from rollcast.dashboard.history import History
from rollcast.dashboard.source import Away, Summary
from rollcast.emulators.android.fleet import Fleet
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.teleop.preview import DevicePreviews
from rollcast.emulators.android.teleop.session import DeviceSession, Knowledge
from rollcast.emulators.android.teleop.takeover import Takeover
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.config.android import AndroidSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data import demonstrations
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import replacing
from rollcast.shared.protocol.previews import EnvCommand, Subscription, Tile, period_of
from rollcast.shared.protocol.status import MAX_REASON
from rollcast.shared.records import printable
from rollcast.shared.telemetry import logs
from rollcast.shared.telemetry.event_log import newest_first
from rollcast.shared.telemetry.events import EventRecorder, event

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 1.5
_TRAINING_STEPS = 500_000  # the default suits simulators, and is too few for pixels


class DeviceSource:
    def __init__(
        self, names: Sequence[str], settings: AndroidSettings, fleet: Fleet, demos: Path
    ) -> None:
        self._settings, self._demos = settings, demos
        self._knowledge: Knowledge = None, None
        self._events, self._saving = EventRecorder("dashboard"), threading.Lock()
        logs.ROOT.addHandler(self._events)
        self._sessions = {
            name: DeviceSession(
                name, settings, fleet, Takeover(partial(self._save, name)), lambda: self._knowledge
            )
            for name in names
        }
        self._previews = DevicePreviews(lambda: self._sessions)
        self._shown: dict[str, float] = {}

    def learn(self, files: GameFiles) -> None:
        """The profile, as it is now."""
        try:
            game = Game(files, Config(android=self._settings))
            self._knowledge = game.screen_reader, game
        except UserError as error:
            self._knowledge = (screen_reader := ScreenReader(files)), None
            if not screen_reader.missing():  # which the page lists
                for session in self._sessions.values():
                    session.note = printable(str(error), MAX_REASON)

    def training_command(self, profile: str) -> str:
        """One that reaches the same devices in the same way."""
        own = self._settings.model_dump(exclude_defaults=True) | {"profile": profile}
        if not self._settings.virtual:
            own["devices"] = list(self._sessions)
        words = ["rollcast", "train", "--env", "android", "--steps", str(_TRAINING_STEPS)]
        for key, value in own.items():
            if not isinstance(value, str | int):
                value = ",".join(value) if key == "devices" else shlex.join(value)
            words += ["--set", f"android.{key}={value}"]
        return shlex.join([*words, "--set", "env.frame_stack=4"])

    def session(self, name: str) -> DeviceSession:
        if name not in self._sessions:
            raise UserError(f"There is no device {name[:80]!r}.")
        return self._sessions[name]

    async def summary(self) -> Summary:
        names = list(self._sessions)
        title = f"{len(names)} device{'s' * (len(names) != 1)}"
        return Summary(state="stopped", steps=0, title=title, broker="none", envs=names)

    async def history(self) -> History:
        return History(events=newest_first(each.shortened() for each in self._events.held.copy()))

    async def watch(self, subscriptions: Sequence[Subscription]) -> tuple[list[Tile], list[Tile]]:
        now, known = (
            time.monotonic(),
            [subscription for subscription in subscriptions if subscription.id in self._sessions],
        )
        known = [self._checked(subscription) for subscription in known]
        self._previews.set_subscriptions(known)
        for subscription in known:
            self._sessions[subscription.id].want()
        due = [
            subscription
            for subscription in known
            if now >= self._shown.get(subscription.id, 0) + period_of(subscription)
        ]
        self._shown |= {subscription.id: now for subscription in due}
        shown, _ = await self._previews.tiles(due)
        return [session.state().tile for session in self._sessions.values()], shown

    async def send_command(self, command: EnvCommand) -> None:
        self._previews.execute(command)

    async def control(self, command: Literal["pause", "resume"]) -> None:
        raise Away(f"There is no run to {command}.")

    def close(self) -> None:
        give_up = time.monotonic() + _CLOSING_SECONDS
        for session in self._sessions.values():
            session.close(max(0.05, give_up - time.monotonic()))

    def _checked(self, subscription: Subscription) -> Subscription:
        """A recording begins only if it could be kept."""
        session = self._sessions[subscription.id]
        if subscription.is_recording and not session.takeover.is_recording:
            try:
                self._demos.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self._demos).close()
            except OSError as error:
                why = f"--demos: cannot write in {self._demos}: {error.strerror}."
                session.note = printable(f"Nothing is being recorded. {why}", MAX_REASON)
                return subscription.model_copy(update={"is_recording": False})
            session.note = ""
        return subscription

    def _save(self, device: str, npz: bytes) -> None:
        with self._saving:  # each device has a thread of its own
            path = next(demonstrations.free_paths(self._demos))
            with replacing(path, "--demos") as draft:
                draft.write_bytes(npz)
        log.info("Recorded %s on %s.", path, device, extra=event("recorded"))
