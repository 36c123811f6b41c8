"""`rollcast view`: its geometry, and the page in real Chromium."""

import io
import os
import re
import shutil
import signal
import urllib.error
import urllib.request

import numpy as np
import pytest
import viser
from gymnasium import spaces
from PIL import Image
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from rollcast.emulators.adapters import gym_spaces
from rollcast.emulators.worlds.hide_and_seek import rules
from rollcast.emulators.worlds.hide_and_seek.env import HideAndSeekWorld, Settings
from rollcast.reporting import timings
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.telemetry.stopwatch import TimingProfile
from rollcast.view import voxels
from rollcast.view.critic import surface
from rollcast.view.critic.axes import axes_of
from rollcast.view.page import Page
from tests.lab import PATIENCE, SMALL_PPO, sets, until

expect.set_options(timeout=PATIENCE * 1000)


def test_a_cosine_and_sine_make_one_axis_and_a_one_hot_pair_does_not():
    spec = gym_spaces.describe(spaces.Box(-9, 9, (5,)), spaces.Box(-1, 1, (1,)))
    rows = [[1, 0, 7, np.cos(2), np.sin(2)], [0, 1, -3, np.cos(-1), np.sin(-1)]]
    sample = ObservationCodec(spec.observation).flatten(np.array(rows), 2)
    angle, *numbers = axes_of(spec, sample)
    assert [axis.index for axis in numbers] == [0, 1, 2, 3, 4]
    assert angle.read(sample) == pytest.approx([2, -1])
    assert (numbers[2].low, numbers[2].high) == (-4, 8)
    assert [angle.overlaps(axis) for axis in numbers] == [False, False, False, True, True]
    assert [numbers[2].overlaps(axis) for axis in numbers] == [False, False, True, False, False]
    angle.write(sample, np.array([0, np.pi / 2]))
    assert sample["observation"][:, 2:] == pytest.approx(
        np.array([[7, 1, 0], [-3, 0, 1]]), abs=1e-6
    )


def test_a_place_is_lifted_onto_the_surface():
    plane = surface.Surface(np.add.outer(3.0 * np.arange(5), np.arange(5)) - 40)
    places = np.random.default_rng(0).random((50, 2))
    assert (plane.low, plane.high) == (-40, -24)
    assert plane.lift(places)[:, 2] == pytest.approx(surface.HEIGHT * places @ [0.75, 0.25])


def test_rays_are_drawn_to_what_they_met_and_not_mirrored():
    world = HideAndSeekWorld(1)
    world.begin(0, Settings(walls=0), np.random.default_rng(0))
    bodies, world.heights[:] = world.bodies[0], 1
    bodies["x"], bodies["y"], bodies["z"], bodies["yaw"] = [10, 16, 2], 1, [10, 13, 2], 0
    world.look(0, 1)
    ends, has_met = voxels.rays_of(bodies[0], world.observations[0, 0])
    hider = voxels.in_scene(16, 1 + rules.EYE, 13)
    assert has_met.any()
    assert np.linalg.norm(ends[has_met, 1] - hider, axis=1) == pytest.approx(
        rules.HALF_WIDTH, abs=0.01
    )


def test_it_is_for_its_own_page_with_its_token_and_shares_nothing():
    assert Page.request_share_url is not viser.ViserServer.request_share_url  # which opens a tunnel
    page = Page(0, "run")
    try:
        address, own = page.address.replace("http", "ws"), page.address.partition("/?")[0]
        options = {"subprotocols": [f"viser-v{viser.__version__}"], "proxy": None}
        assert page.get_host() == "127.0.0.1"
        with connect(address, origin=own, **options) as client:
            assert client.recv()
        for origin in ("https://example.org", "http://localhost:1", "null"):
            with pytest.raises(InvalidStatus, match="403"):
                connect(address, origin=origin, **options)
        with pytest.raises(InvalidStatus, match="401"):
            connect(address[:-1], origin=own, **options)
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(own)
        assert page.request_share_url() is None
    finally:
        page.stop()


def shows_the_slowest_phases(lab, tab):
    profile = TimingProfile(phases=lab.json("profile", lab.run_dir, "--json")["phases"])
    cells = [text for row in timings.work_of(profile)[:5] for text in (row.member, row.phase)]
    shown = tab.get_by_role("cell").all_text_contents()[-15:]  # viser has a table of its own
    return len(cells) == 10 and [text for i, text in enumerate(shown) if i % 3 < 2] == cells


def opened(lab, chromium, *flags):
    view = lab.start("view", lab.run_dir, "--port=0", *flags)
    view.says("in a browser")
    link, address = re.search(r"((http://[\d.:]+)\S+)", view.output).groups()
    tab, faults = chromium.new_page(viewport={"width": 900, "height": 500}), []
    tab.set_default_timeout(PATIENCE * 1000)
    tab.on("pageerror", faults.append)
    tab.on("request", lambda r: r.url.startswith((address, "blob:", "data:")) or faults.append(r))
    tab.goto(link)
    return view, tab, faults


def scene_of(tab):
    """All that is left of the panel, without viser's notice about software rendering."""
    whole = {"x": 0, "y": 0, "width": 560, "height": 500}
    return tab.screenshot(clip=whole, style="[role=alert] { display: none !important }")


def has_pixels(tab, holds, least):
    red, green, blue = np.asarray(Image.open(io.BytesIO(scene_of(tab))).convert("RGB"), int).T
    return np.count_nonzero(holds(red, green, blue)) >= least


def is_green(red, green, blue):
    return (green > red + 20) & (green > blue + 20)


def is_an_agent(red, green, blue):
    return abs(red - blue) > 80


def dropdown(tab, name):
    return tab.get_by_role("textbox", name=name).or_(tab.get_by_role("combobox", name=name))


def choose(tab, name, choice):
    dropdown(tab, name).click()
    tab.get_by_role("option", name=choice).click()


def test_a_live_shielded_run_is_shown_steered_and_outlasted(lab, chromium):
    lab.run_dir = lab.folder / "<b>run"
    flags = ["--steps=1e6", "--set=algo.warmup_steps=200", "--set=eval.interval=0"]
    lab.start("train", "calf-point-mass", f"--run-dir={lab.run_dir}", *flags)
    lab.when(lambda status: status.weights_version > 20)
    lab.call("pause", lab.run_dir)  # or it would slow the page down
    view, tab, faults = opened(lab, chromium, "--preset=low")
    expect(tab.get_by_text("<b>run")).to_be_visible()

    tab.get_by_role("button", name="Resume the training").dblclick()
    lab.when(lambda status: status.state == "running")
    tab.get_by_role("button", name="Pause the training").dblclick()
    lab.when(lambda status: status.state == "paused")
    until(lambda: f"version {lab.status().weights_version:,}." in tab.inner_text("body"))
    for text in ("Agents: 10", re.compile(r"fallback \d+%"), "Certificate"):
        expect(tab.get_by_text(text)).to_be_attached()
    until(lambda: shows_the_slowest_phases(lab, tab), "the run's own slowest phases")
    until(lambda: has_pixels(tab, is_green, 2_000), "the surface")
    tab.get_by_role("checkbox", name="Surface").click()
    until(lambda: not has_pixels(tab, is_green, 2_000), "the surface to go")
    until(lambda: has_pixels(tab, is_an_agent, 30), "the swarm")

    tab.get_by_role("button", name="More").click()
    expect(tab.get_by_text("Agents: 15")).to_be_visible()
    choose(tab, "Preset", "medium")
    tab.get_by_role("button", name="Fewer").click()
    expect(tab.get_by_text("Agents: 20")).to_be_visible()
    until(lambda: has_pixels(tab, is_an_agent, 30), "the new swarm")
    tab.get_by_role("checkbox", name="Pause swarm").click()
    choose(tab, "Across", "observation[1]")
    expect(dropdown(tab, "Along")).to_have_value("observation[0]")
    until(lambda: has_pixels(tab, is_an_agent, 30), "the paused swarm")
    paused = scene_of(tab)
    tab.get_by_role("button", name="More").click()
    until(lambda: scene_of(tab) != paused, "the paused swarm to go")
    until(lambda: has_pixels(tab, is_an_agent, 30), "a swarm that began paused")

    broker = lab.signal("broker", signal.SIGSTOP)
    expect(tab.get_by_text("This is out of date.")).to_be_visible()
    expect(tab.get_by_role("button", name="Resume the training")).to_be_disabled()
    os.kill(broker, signal.SIGCONT)
    tab.get_by_role("checkbox", name="Grid").click()
    lab.call("stop", lab.run_dir)
    expect(tab.get_by_text("The run is stopped.")).to_be_visible()
    expect(tab.get_by_role("button", name="Pause the training")).to_be_disabled()
    assert not faults
    view.terminate()
    view.ends_with(0)


def test_a_finished_run_is_shown_as_frames_and_one_in_its_place_as_voxels(lab, chromium):
    lab.learn("CartPole-v1", 300, base=SMALL_PPO, algo="ppo")
    _, tab, faults = opened(lab, chromium)
    expect(tab.get_by_text("The run is finished.")).to_be_visible()
    until(lambda: has_pixels(tab, lambda r, g, b: (r > 190) & (b > 190), 20_000), "the frames")

    shutil.rmtree(lab.run_dir)
    expect(tab.get_by_text("This is out of date.")).to_be_visible()
    flags = ["--env=hide-and-seek", "--steps=400", "--algo=ppo", "--in-process", *sets(SMALL_PPO)]
    lab.run("train", f"--run-dir={lab.run_dir}", *flags)
    expect(tab.get_by_text("of 400 steps")).to_be_visible()
    until(lambda: has_pixels(tab, is_green, 20_000), "the voxels")
    assert not faults


@pytest.mark.parametrize(
    ("is_realtime", "reason"), [(True, "real equipment"), (False, "It draws no picture")]
)
def test_what_cannot_be_shown_is_refused_with_the_reason(lab, is_realtime, reason):
    lab.broker("Counter", 1_000, {"env.realtime": is_realtime})
    assert reason in lab.run("view", lab.run_dir, "--port=0", code=2)
