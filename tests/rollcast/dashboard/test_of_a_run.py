"""The dashboard of real runs on simulators."""

import json
import shutil
import signal
import time
from collections import defaultdict
from statistics import fmean

import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus

import rollcast
from rollcast.shared.protocol.previews import EXPIRY_SECONDS
from tests.lab import GAMES, ROOT, Lab, free_port, until
from tests.rollcast.dashboard.pages import Board, button, tile_from

LONG = 1_000_000
STORED = ROOT / "tests" / "fixtures" / "run-format-2"
TOKEN = "a-token-of-twenty-letters"


def advances(lab):
    steps = lab.when(lambda status: status.state == "running").env_steps
    lab.when(lambda status: status.env_steps > steps + 100)


def test_a_page_pauses_and_resumes_a_run_and_outlasts_its_broker(lab, chromium):
    broker = lab.broker("Painted", LONG, {"actors.envs": 2})
    lab.member("learner", "both")
    name = "<img src=x>/é"
    actor = lab.member("actor", f"--name={name}")
    board = Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0"))
    tab = board.tab(chromium)
    expect(tab.locator(".tile .name")).to_have_text([f"{name}.0", f"{name}.1"])
    expect(tab.locator(".tile img").last).to_be_visible()
    expect(tab.locator(".tile .facts").last).to_contain_text("return")
    expect(tab.locator("#roles")).to_contain_text(name)

    button(tab, "Pause").click()
    lab.when(lambda status: status.state == "paused")
    expect(tab.locator("#state")).to_have_text("paused")
    button(tab, "Resume").press("Enter")
    advances(lab)

    tab.locator(".tile").last.press("Enter")
    expect(button(tab, "Take over")).to_be_hidden()
    button(tab, "Restart the environment").click()
    [cut] = until(lambda: lab.table("episodes.csv"))
    assert (cut["ending"], cut["return"]) == ("interrupted", f"{cut['length']}.0")
    tab.keyboard.press("Escape")
    expect(tab.locator("#events")).to_contain_text(f"Told to restart {name}.1")
    advances(lab)
    assert len(lab.table("episodes.csv")) == 1

    broker.kill()
    expect(tab.get_by_role("alert").first).to_contain_text("stopped: it was killed")
    assert board.ask("/api/pause", "POST")[0] == 503
    lab.broker("Painted", LONG, {"actors.envs": 2})
    expect(tab.locator(".tile img").last).to_be_visible()
    expect(tab.locator("#banner")).to_be_hidden()
    expect(tab.locator("#roles")).to_contain_text(name)
    actor.kill()
    expect(tab.locator("#roles")).to_contain_text(f"{name} gone")
    board.process.kill()
    expect(tab.locator("#banner")).to_contain_text("The dashboard does not answer")
    assert not board.faults
    assert tab.locator("img[src=x]").count() == 0


def test_nothing_is_drawn_unwatched_and_no_viewer_or_dashboard_can_hold_a_run_up(lab):
    flags = ["--actors=1", "--dashboard=127.0.0.1:0"]
    board, rendered = Board(lab.train("Painted", LONG, {}, *flags)), lab.folder / "rendered"

    def drawing_stops():
        before = rendered.stat().st_size
        time.sleep(EXPIRY_SECONDS)
        return rendered.stat().st_size == before

    def dashboards():
        children = psutil.Process(board.process.pid).children()
        return [each for each in children if "dashboard" in each.cmdline()]

    advances(lab)
    until(lambda: board.ask("/api/status")[1]["envs"] == ["actor-0.0"])
    assert not rendered.exists()
    with board.socket() as stalled:
        assert tile_from(stalled, {"id": "actor-0.0"})["picture"].startswith("data:image/jpeg")
        until(drawing_stops)
        advances(lab)

        tile_from(stalled, {"id": "actor-0.0"})
        [first] = dashboards()
        first.send_signal(signal.SIGSTOP)
        until(drawing_stops)
        advances(lab)
        first.kill()
    board.process.says("The dashboard was killed")
    until(lambda: board.ask("/api/status")[0] == 200)
    [second] = dashboards()
    board.process.terminate()
    board.process.ends_with(0)
    assert not second.is_running()
    assert not lab.table("episodes.csv")


def test_an_environment_that_crashes_as_it_renders_is_asked_only_once(lab):
    flags = ["--actors=1", "--dashboard=127.0.0.1:0"]
    board = Board(lab.train("Painted", LONG, {"env.kwargs.crashes": True}, *flags))
    with board.socket() as socket:
        for _ in range(3):
            assert "SIGABRT" in tile_from(socket, {"id": "actor-0.0"})["no_picture"]
    advances(lab)
    assert (lab.folder / "rendered").read_text() == "x"


def test_pictures_go_on_after_a_step_has_hung(lab):
    flags = ["--actors=1", "--dashboard=127.0.0.1:0"]
    board = Board(lab.train("Painted", LONG, {"env.step_timeout": 5}, *flags))

    def is_replaced():
        socket.recv()
        socket.send(json.dumps({"wishes": [{"id": "actor-0.0"}]}))
        return "Replacing" in board.process.output

    with board.socket() as socket:
        tile_from(socket, {"id": "actor-0.0"})
        (lab.folder / "hang").touch()
        socket.send(json.dumps({"wishes": [{"id": "actor-0.0"}]}))
        until(is_replaced)
        advances(lab)
        assert all(tile_from(socket, {"id": "actor-0.0"})["no_picture"] is None for _ in range(3))


def test_one_game_of_several_agents_is_restarted_and_replay_stays_whole(lab):
    flags = ["--actors=1", "--dashboard=127.0.0.1:0"]
    board = Board(lab.train(f"{GAMES}:Comings", LONG, {"actors.envs": 3}, *flags))
    until(lambda: len(board.ask("/api/status")[1]["envs"]) == 3)

    def is_cut_short():
        assert board.ask("/api/restart-env/actor-0.1", "POST") == (200, {"restarting": "actor-0.1"})
        return any(row["ending"] == "interrupted" for row in lab.table("episodes.csv"))

    until(is_cut_short)
    advances(lab)
    assert board.ask("/api/restart-env/actor-0.3", "POST")[0] == 404
    lab.call("stop", lab.run_dir)
    replay = rollcast.read_replay(lab.run_dir, "stays")
    assert (replay["next_observation"] - replay["observation"] == [0, 1]).all()
    assert "Replacing" not in board.process.output


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("finished")) as lab:
        shutil.copytree(STORED, lab.run_dir)
        yield lab, Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0"))


@pytest.mark.xdist_group("dashboard")
class TestAFinishedRun:
    def test_it_has_its_curves_and_fits_a_phone(self, finished, chromium):
        lab, board = finished
        by_step = defaultdict(list)
        for row in lab.table("episodes.csv"):
            by_step[row["env_steps"]].append(float(row["return"]))
        best = max(map(max, by_step.values()))
        history = board.ask("/api/history")[1]
        [returns] = [each["mean"] for each in history["series"] if each["kind"] == "return"]
        assert returns == pytest.approx([fmean(own) for own in by_step.values()])
        assert f"Highest return so far: {best:g}" in [e["text"] for e in history["events"]]
        tab = board.tab(chromium, viewport={"width": 360, "height": 640}, color_scheme="dark")
        expect(tab.locator("#state")).to_have_text("finished")
        expect(tab.locator(".chart strong")).to_have_text(["Training return", "Evaluation"])
        expect(tab.locator("#banner")).to_be_hidden()
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert not board.faults

    @pytest.mark.parametrize(
        "headers",
        [
            {"Origin": "https://example.org"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
        ],
    )
    def test_another_site_can_neither_read_nor_steer(self, finished, headers):
        _, board = finished
        for path, method in (("/", "GET"), ("/api/status", "GET"), ("/api/pause", "POST")):
            assert board.ask(path, method, **headers)[0] == 403
        with pytest.raises(InvalidStatus, match="403"):
            board.socket(origin=headers["Origin"])

    def test_nonsense_on_the_socket_is_named_and_costs_nothing(self, finished):
        with finished[1].socket() as socket:
            for nonsense in ("{", b"\0", json.dumps({"wishes": [{"id": ""}]})):
                socket.send(nonsense)
                until(lambda: json.loads(socket.recv())["error"])

    def test_on_loopback_too_everything_needs_the_token(self, finished, chromium):
        _, board = finished
        for path in ("/", "/main.js", "/api/history", "/api/status?token=%C3%A9"):
            assert board.ask(path, Authorization="")[0] == 401
        assert board.ask("/api/pause", "POST", Authorization="Bearer another")[0] == 401
        with pytest.raises(InvalidStatus, match="403"):
            board.socket("another")
        assert board.ask(f"/api/status?token={board.token}", Authorization="")[0] == 200
        tab = board.tab(chromium)
        expect(tab.locator("#state")).to_have_text("finished")
        assert tab.url == f"{board.url}/"
        assert [each["name"] for each in tab.context.cookies()] == [f"rollcast-{board.port}"]

    def test_a_variable_sets_a_token_that_lasts(self, finished):
        lab, first = finished
        variables = {"ROLLCAST_DASHBOARD_TOKEN": TOKEN}
        process = lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0", variables=variables)
        assert Board(process).token == TOKEN != first.token

    def test_mistakes_are_named(self, finished):
        lab, board = finished
        taken = f"127.0.0.1:{board.port}"
        assert "in use" in lab.run("dashboard", lab.run_dir, f"--http={taken}", code=2)
        assert "in use" in lab.run("train", f"--dashboard={taken}", code=2)
        assert "HOST:PORT" in lab.run("train", f"--dashboard={free_port()}", code=2)
        assert "--serial" in lab.call("dashboard", "--devices", "127.0.0.1:5555", code=2)
        assert "Name a run directory" in lab.call("dashboard", code=2)
