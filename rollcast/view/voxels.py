"""Hide-and-seek as a world of blocks, with its agents and their rays.

The game's y is up, and its z runs south. The scene's z is up, and its y runs north.
"""

from collections.abc import Callable

import numpy as np
import trimesh

from rollcast.actors.env_loop import Observer
from rollcast.actors.multi_agent.match import Match
from rollcast.emulators.local_pool import LocalPool
from rollcast.emulators.opening import open_batch
from rollcast.emulators.worlds.hide_and_seek import drawing, rules
from rollcast.emulators.worlds.hide_and_seek.env import HideAndSeekWorld
from rollcast.emulators.worlds.hide_and_seek.vision import RAY_ANGLES
from rollcast.emulators.worlds.world_batch import WorldBatch
from rollcast.shared.config.schema import Config
from rollcast.shared.records import Array
from rollcast.view.following import Follower
from rollcast.view.live_rollout import LiveRollout, seed_of
from rollcast.view.page import FrameRate, Page
from rollcast.view.shapes import Lines, linear, unturned

_SIGHTING = (255, 255, 255)  # a ray that has met another agent
_SHADES = 0.68, 0.8  # blocks differ, so that each can be made out, and the lights are bright


def in_scene(x: Array, y: Array, z: Array) -> Array:
    return np.stack(np.broadcast_arrays(x - rules.SIZE / 2, rules.SIZE / 2 - z, y), axis=-1)


def rays_of(body: np.void, observation: Array) -> tuple[Array, Array]:
    """Their ends as [ray, 2, 3], and whether each has met an agent."""
    reach, kind = observation[rules.VISION : rules.OTHERS].reshape(-1, 2).T
    along = np.outer(reach * rules.SIGHT * np.cos(body["pitch"]), [0, 1])
    angles = (body["yaw"] + RAY_ANGLES)[:, None]
    height = body["y"] + rules.EYE + along * np.tan(body["pitch"])
    ends = in_scene(body["x"] + along * np.cos(angles), height, body["z"] + along * np.sin(angles))
    return ends, np.rint(kind * rules.SEEKER_SEEN) >= rules.HIDER_SEEN


class Voxels(Observer):
    def __init__(self, page: Page, world: HideAndSeekWorld) -> None:
        self._scene, self._world = page.scene, world
        self._rays = [Lines(page, f"/rays/{agent}", thickness=1) for agent in world.agents]
        self._shows_rays = [page.gui.add_checkbox(f"Rays of {name}", True) for name in world.agents]
        size = (2 * rules.HALF_WIDTH, 2 * rules.HALF_WIDTH, rules.HEIGHT)
        self._bodies = [page.scene.add_box(f"/{name}", dimensions=size) for name in world.agents]
        self._clock = page.scene.add_label("/clock", "", position=(0, rules.SIZE / 2, 14))

    def begun(self, match: Match) -> None:
        """Of each column, only the blocks that can be seen."""
        heights, is_wall = self._world.heights[0], self._world.is_wall[0]
        around = np.pad(heights, 1)
        beside = [around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]]
        lowest, levels = np.min([heights - 1, *beside], axis=0), np.arange(heights.max())
        x, z, y = np.nonzero((levels >= lowest[..., None]) & (levels < heights[..., None]))
        shades = np.random.default_rng(0).uniform(*_SHADES, (len(x), 1))
        cube = trimesh.creation.box()
        self._scene.add_batched_meshes_simple(
            "/blocks",
            cube.vertices,
            cube.faces,
            unturned(len(x)),
            in_scene(x + 0.5, y + 0.5, z + 0.5),
            batched_colors=linear(drawing.ground_colours(y + 1, is_wall[x, z]) * shades),
            flat_shading=True,
            lod="off",
        )

    def draw(self) -> None:
        world = self._world
        self._clock.text = drawing.caption(int(world.steps[0]))
        for agent_index, (body, box) in enumerate(zip(world.bodies[0], self._bodies, strict=True)):
            box.position = in_scene(body["x"], body["y"] + rules.HEIGHT / 2, body["z"])
            box.wxyz = np.cos(body["yaw"] / 2), 0, 0, -np.sin(body["yaw"] / 2)
            box.color = colour = drawing.body_colour(agent_index, body["is_caught"])
            ends, has_met = rays_of(body, world.observations[0, agent_index])
            shown = np.full(
                len(ends), self._shows_rays[agent_index].value and not body["is_caught"]
            )
            colours = np.where(has_met[:, None], _SIGHTING, colour)
            self._rays[agent_index].draw(ends[shown], colours[shown])


async def show(page: Page, follower: Follower, config: Config, ready: Callable[[], None]) -> None:
    batch = open_batch(config, 1)
    assert isinstance(batch, WorldBatch)
    assert isinstance(batch.world, HideAndSeekWorld)
    is_paused = page.gui.add_checkbox("Pause", False, hint="Only what is shown here.")
    page.aim_camera((0, -23, 27), (0, -3, 2))
    voxels, frame_rate = Voxels(page, batch.world), FrameRate(page)
    live_rollout = LiveRollout(LocalPool(batch, seed_of(config)), config, voxels)
    await live_rollout.step(follower.artefacts)
    ready()
    while True:
        with page.frame():
            voxels.draw()
        await frame_rate.next_frame(batch.world.steps_per_second)
        if not is_paused.value:
            await live_rollout.step(follower.artefacts)
