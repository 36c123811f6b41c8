"""The routes by which a page starts an app or a trial episode, on a device with no run."""

from typing import Annotated

from fastapi import APIRouter, Body

from rollcast.dashboard.android.device_source import DeviceSource
from rollcast.emulators.android.teleop.session import Apps


def router_for(source: DeviceSource) -> APIRouter:
    router = APIRouter(prefix="/devices")

    @router.post("/apps")
    def apps(id: Annotated[str, Body(embed=True)]) -> Apps:
        return source.session(id).apps()

    @router.post("/start")
    def start(id: Annotated[str, Body()], package: Annotated[str, Body()]) -> None:
        source.session(id).start_app(package)

    @router.post("/trial")
    def trial(id: Annotated[str, Body()], is_on: Annotated[bool, Body()]) -> None:
        source.session(id).set_trial(is_on=is_on)

    @router.post("/command")
    def command(profile: Annotated[str, Body(embed=True)]) -> str:
        return source.training_command(profile)

    return router
