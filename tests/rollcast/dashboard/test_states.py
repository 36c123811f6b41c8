"""The page says how a run stands, whatever has become of the run, its broker or the link."""

import contextlib
import os
import re
import shutil
import signal
import socket
import threading
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from rollcast.shared.protocol.events import Event
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import free_port, until
from tests.rollcast.dashboard.pages import Board, button, opens

LONG = 1_000_000
BESIDE = ["--actors=1", "--dashboard=127.0.0.1:0"]
PHONE = {"width": 375, "height": 700}
CUT_OFF = """[...document.querySelectorAll(".tile, .tile *:not(.frame, .frame *)")]
    .filter((n) => n.scrollWidth > n.clientWidth + 1 || n.scrollHeight > n.clientHeight + 1)
    .map((node) => node.textContent)"""


def figure(tab, name):
    return tab.locator("#figures div", has_text=name).locator("dd")


class Relay:
    """Passes bytes on to a port. While it is cut they vanish, and nobody is told."""

    def __init__(self, port):
        self.is_cut = False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    def _pass_on(self, source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                if not self.is_cut:
                    sink.sendall(data)


def test_a_silent_link_or_broker_is_out_of_date_and_a_pause_has_no_pace(lab, chromium):
    train = lab.train("Painted", LONG, {}, *BESIDE)
    board = Board(train)
    relay = Relay(board.port)
    with relay.listener:
        tab = board.tab(chromium, relay.port)
        expect(figure(tab, "Left")).to_contain_text("min")
        relay.is_cut = True
        expect(tab.locator("#state")).to_have_text("out of date")
        expect(figure(tab, "Steps a second")).to_be_hidden()
        expect(tab.locator("main")).to_have_css("filter", "grayscale(1)")
        relay.is_cut = False
        expect(tab.locator("#state")).to_have_text("running")

        broker = lab.signal("broker", signal.SIGSTOP)
        expect(tab.locator("#banner")).to_contain_text("out of date. The broker does not answer")
        train.says("steps, out of date")
        os.kill(broker, signal.SIGCONT)
        expect(tab.locator("#state")).to_have_text("running")

        button(tab, "Pause").dblclick(delay=150)
        paused = lab.when(lambda status: status.state == "paused")
        assert (paused.steps_per_second, paused.seconds_left) == (0, None)
        expect(figure(tab, "Steps a second")).to_have_text("0")
        kinds = [each.kind for each in lab.status().events]
        assert (kinds.count("paused"), kinds.count("resumed")) == (1, 0)
    assert not board.faults


@pytest.mark.parametrize("ending", ["finished", "stopped"])
def test_a_normal_ending_is_calm_and_final(lab, chromium, ending):
    train = lab.train(
        "Counter", 400 if ending == "finished" else LONG, {}, *BESIDE[1:], "--actors=0"
    )
    tab = Board(train).tab(chromium)
    expect(tab.locator("#state")).to_have_text("waiting for an actor")
    lab.call("scale", lab.run_dir, "--actors=1")
    if ending == "stopped":
        expect(tab.locator("#state")).to_have_text("running")
        train.send_signal(signal.SIGINT)
    expect(tab.locator("#banner")).to_contain_text(
        f"The run has {ending}. This dashboard has closed"
    )
    train.wait()
    sockets = []
    tab.on("websocket", sockets.append)
    tab.wait_for_timeout(4500)  # for longer than it takes to go stale, or to try again
    expect(tab.locator("#state")).to_have_text(ending)
    expect(figure(tab, "Steps")).to_contain_text(f"{lab.status().env_steps:,} of")
    expect(tab.locator("#events li").first).to_contain_text(f"The run has {ending} at")
    assert (sockets, tab.locator('[data-tone="bad"]').count()) == ([], 0)


def test_a_run_in_the_place_of_another_is_drawn_alone_with_axes_that_differ(lab, chromium):
    def train(lowest):
        settings = {"env.kwargs.lowest": lowest, "algo.warmup_steps": 32}
        lab.train("Rising", 100, settings, "--in-process").ends_with(0)

    train(-50)
    board = Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0"))
    tab = board.tab(chromium)
    expect(tab.locator(".chart figcaption").first).to_contain_text("highest -46")
    shutil.rmtree(lab.run_dir)
    expect(tab.locator("#banner")).to_contain_text("There is no run in")
    train(1000)
    expect(tab.locator(".chart figcaption").first).to_contain_text("highest 1,004")
    labels = tab.locator(".chart").first.locator('[text-anchor="end"]').all_text_contents()
    assert len(set(labels)) == len(labels) > 2
    assert all(label.startswith("1,00") for label in labels)
    assert not board.faults


def test_events_of_one_second_are_newest_first_in_the_browsers_own_time(lab, chromium):
    lab.train("Counter", 50, {}, "--in-process").ends_with(0)
    noon = datetime(2100, 1, 1, 12, tzinfo=UTC).timestamp()
    for kind in ("paused", "resumed"):
        event = Event(time=noon, kind=kind, source="broker", text=f"It {kind}.")
        RunDirectory(lab.run_dir).events.append(event)
    board = Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0"))
    events = board.tab(chromium, timezone_id="Asia/Tokyo").locator("#events li")
    expect(events.nth(0)).to_have_text(re.compile(r"21:00:00resumedIt resumed"))
    expect(events.nth(1)).to_have_text(re.compile(r"21:00:00pausedIt paused"))


def test_a_run_that_hangs_in_process_is_out_of_date_and_one_that_dies_says_so(lab):
    train = lab.train("Painted", LONG, {}, "--in-process")
    lab.when(lambda status: status.steps_per_second)
    (lab.folder / "hang").touch()
    until(lambda: not (lab.folder / "hang").exists())
    assert lab.when(lambda status: not status.is_current).steps_per_second == 0
    assert "out of date: it was running" in lab.call("status", lab.run_dir)
    train.kill()
    train.wait()
    assert "stopped: it was killed" in lab.call("status", lab.run_dir)


def test_a_hung_environment_looks_hung_and_restarts_when_asked(lab, chromium):
    board = Board(lab.train("Painted", LONG, {"env.step_timeout": 3600}, *BESIDE))
    tab = board.tab(chromium)
    expect(tab.locator(".tile img")).to_be_visible()
    (lab.folder / "hang").touch()
    expect(tab.locator(".tile")).to_contain_text("It has not answered for")
    tab.locator(".tile").click()
    button(tab, "Restart the environment").click()
    tab.keyboard.press("Escape")
    expect(tab.locator("#events")).to_contain_text("a restart was asked for")
    expect(tab.locator(".tile .pill")).to_have_text("playing")


def test_on_a_phone_a_tile_has_its_whole_name_and_why_it_has_no_picture(lab, chromium):
    lab.broker("Counter", LONG, {"actors.envs": 2, "algo.warmup_steps": 40_000})
    lab.member("learner", "both")
    lab.member("actor", "--name=a-container-with-a-long-name-0123456789abcdef")
    board = Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0"))
    tab = board.tab(chromium, viewport=PHONE)
    expect(tab.locator(".tile .stage").first).to_contain_text("It draws no picture. To see it,")
    assert tab.evaluate(CUT_OFF) == []
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_browser_run_waits_for_a_tab_and_a_refused_tab_is_told_why(lab, chromium):
    flags = [f"--set=browser.port={free_port()}", "--set=browser.token=sixteen letters & more"]
    train = lab.start("train", "browser-example", f"--run-dir={lab.run_dir}", *flags, *BESIDE)
    page = Board(train).tab(chromium)
    expect(page.locator("#state")).to_have_text("waiting for a tab")
    status = lab.call("status", lab.run_dir)
    assert "waiting for a tab" in status
    assert "More actors" not in status

    address, game = re.search(r"game is at (\S+)", train.output)[1], chromium.new_page()
    until(lambda: opens(game, address.partition("?")[0]))
    expect(game.locator("#note")).to_contain_text("Refused: its address lacks ?token=")
    game.goto(address)
    expect(page.locator("#state")).to_have_text("running")
    game.close()
    expect(page.locator("#state")).to_have_text("waiting for a tab")


def test_a_run_whose_devices_are_out_of_reach_waits_for_one(lab):
    devices = {"android.profile": "hillclimb", "android.devices": [f"127.0.0.1:{free_port()}"]}
    lab.train("Counter", LONG, {"env.id": "android"} | devices, "--actors=1")
    lab.when(lambda status: status.state_in_words() == "waiting for a device")
