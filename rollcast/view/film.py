"""Any environment, through the frames that it renders."""

from collections.abc import Callable

from rollcast.offline.eval_setup import EvalEnvironment
from rollcast.view.following import Follower
from rollcast.view.live_rollout import LiveRollout, seed_of
from rollcast.view.page import FrameRate, Page

_MAX_FRAMES_PER_SECOND = 60
_FACING_THE_CAMERA = (2**-0.5, -(2**-0.5), 0, 0)


async def show(
    page: Page, follower: Follower, environment: EvalEnvironment, ready: Callable[[], None]
) -> None:
    is_paused = page.gui.add_checkbox("Pause", False, hint="Only what is shown here.")
    page.aim_camera((0, -0.8, 0), (0, 0, 0))
    async with environment.pool(seed_of(environment.config), 1, renders=True) as pool:
        live_rollout, frame_rate, screen = (
            LiveRollout(pool, environment.config),
            FrameRate(page),
            None,
        )
        while True:
            await live_rollout.step(follower.artefacts)
            if (picture := await pool.render()) is None:
                continue
            if screen is None:
                height, width, _ = picture.pixels.shape
                size = width / max(width, height), height / max(width, height)
                screen = page.scene.add_image(
                    "/frame", picture.pixels, *size, format="jpeg", wxyz=_FACING_THE_CAMERA
                )
                ready()
            with page.frame():
                screen.image = picture.pixels
            await frame_rate.next_frame(min(picture.per_second, _MAX_FRAMES_PER_SECOND))
            while is_paused.value:
                await frame_rate.next_frame(_MAX_FRAMES_PER_SECOND)
