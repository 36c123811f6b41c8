"""Puts the dashboard together, and serves it until it is told to stop."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import uvicorn
from fastapi import APIRouter

from rollcast.access import Access
from rollcast.dashboard import routes
from rollcast.dashboard.authentication import Authentication
from rollcast.dashboard.run_source import RunSource
from rollcast.dashboard.source import DashboardSource
from rollcast.dashboard.viewers import Viewers
from rollcast.emulators.environments import require_android
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from rollcast.shared.process.health import Service
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.storage.run_directory import RunDirectory

log = logging.getLogger(__name__)

_MAX_MESSAGE_BYTES = 64 << 10
_POLL_SECONDS = 0.3
_PARTING_SECONDS = 6.0


async def of_a_run(
    directory: RunDirectory | None,
    broker: str | None,
    keys: Path | None,
    http: str,
    stop: asyncio.Event,
) -> None:
    def profile() -> str:
        if not (directory and directory.holds_run):
            raise UserError("Calibrating needs the run's directory, which names its profile.")
        return directory.config().android.profile

    source = RunSource(directory, broker, keys)
    with _calibration(profile, lambda files: None) as calibration:
        await _serve(source, [calibration], http, stop)


async def of_devices(
    game: str | None,
    serials: Sequence[str],
    overrides: Sequence[str],
    demos: Path,
    http: str,
    stop: asyncio.Event,
) -> None:
    require_android()
    from rollcast.android_target import target_of
    from rollcast.dashboard.android import device_routes
    from rollcast.dashboard.android.device_source import DeviceSource

    target = target_of(game, serials, overrides)
    with (
        target.reached() as (names, fleet),
        contextlib.closing(DeviceSource(names, target.settings, fleet, demos)) as source,
        _calibration(lambda: target.settings.profile, source.learn) as calibration,
    ):
        if target.game:
            source.learn(target.game)
        await _serve(source, [calibration, device_routes.router_for(source)], http, stop)


@contextlib.contextmanager
def _calibration(
    profile: Callable[[], str], on_read: Callable[[GameFiles], None]
) -> Iterator[APIRouter]:
    try:
        require_android()
    except UserError as lacking:
        router, advice = APIRouter(), str(lacking)

        @router.post("/calibration/{_}")
        def refuse() -> None:
            raise UserError(advice)

        yield router
        return
    from rollcast.dashboard.android.calibration_routes import router_for
    from rollcast.emulators.android.tools.profile_editor import ProfileEditor

    editor = ProfileEditor(profile, on_read)
    try:
        yield router_for(editor)
    finally:
        try:
            if folder := editor.rescue():
                log.warning(
                    "The changes to the profile were not saved. They are in %s, "
                    "which you can name as a profile.",
                    folder,
                )
        except OSError as error:
            log.error("The unsaved changes to the profile are lost: %s.", error)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to `run_role`."""
        yield


async def _serve(
    source: DashboardSource, routers: Sequence[APIRouter], http: str, stop: asyncio.Event
) -> None:
    access, listener = Access.listen(http, "--http")
    viewers, service = Viewers(source), Service()
    app = routes.app_for(source, viewers)
    for router in routers:
        app.include_router(router)
    routes.add_page(app)
    config = uvicorn.Config(
        Authentication(app, access.gate),
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=_MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        log_level="error",
        access_log=False,  # which would have the token in it
    )
    print(f"The dashboard is at {access.url}", flush=True)

    async def stay_healthy() -> None:
        while not stop.is_set():
            service.in_the_run()
            await asyncio.sleep(_POLL_SECONDS)

    serving = asyncio.ensure_future(_Server(config).serve([listener]))
    await first_of(asyncio.shield(serving), viewers.run(), service.run(), stay_healthy())
    await source.watch([])  # so that any device is handed back at once
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(viewers.bid_farewell(), _PARTING_SECONDS)
