"""A person with no profile teaches a game from the page, and trains on it."""

import base64
import re
import shlex

import numpy as np
from playwright.sync_api import expect

from rollcast.emulators.android.vision import pictures
from rollcast.emulators.android.vision.digits.reader import RELIABLE, DigitReader, Sample
from rollcast.emulators.worlds import lanes
from tests.lab import until
from tests.rollcast.dashboard.pages import Board, button, on_picture, pressed
from tests.rollcast.dashboard.test_of_devices import UPRIGHT, WIDE, shows, take_over

SCORE, BUTTON = np.s_[15:75, 30:230], (400, 335)
STAGE = "#profile-editor-stage"


class Person:
    """Has a mouse, a keyboard, and eyes that know the game."""

    def __init__(self, tab):
        self.tab = tab
        game = lanes.Lanes(np.random.default_rng(0), 0)
        self._corners = {}
        for game.screen in ("game_over", "title"):
            self._corners[game.screen] = game.draw()[5, 5]
        game.tap(BUTTON)
        self._corners["running"], samples = game.draw()[5, 5], []
        for seconds in (0.9, 1.7, 2.6, 4.2):
            game.advance(seconds)
            samples.append(Sample("", game.draw()[SCORE], str(int(730 * seconds))))
        self._digits = DigitReader.from_samples(samples)
        assert not self._digits.missing

    def does(self, act, route="edit"):
        with self.tab.expect_response(f"**/calibration/{route}") as answer:
            act()
        assert answer.value.ok, answer.value.text()
        expect(self.tab.locator("#profile-editor")).to_have_attribute("aria-busy", "false")

    def clicks(self, name, route="edit"):
        self.does(button(self.tab, name).click, route)

    def types(self, label, text):
        self.tab.get_by_label(label, exact=True).fill(text)

    def sees(self):
        """The screen in the screenshot, and its score."""
        data = self.tab.locator(f"{STAGE} img").evaluate(
            """async (image) => {
                await image.decode();
                const { naturalWidth: width, naturalHeight: height } = image;
                const canvas = Object.assign(document.createElement("canvas"), { width, height });
                canvas.getContext("2d").drawImage(image, 0, 0);
                return canvas.toDataURL().split(",")[1];
            }"""
        )
        image = pictures.decode(np.frombuffer(base64.b64decode(data), np.uint8))
        corner, number = image[5, 5].astype(int), self._digits.read(image[SCORE])
        screen = min(self._corners, key=lambda name: abs(self._corners[name] - corner).sum())
        return screen, number.text if number.confidence >= RELIABLE else None

    def catches(self, wanted):
        """Takes screenshots until one is of that screen, and starts a round if it must."""

        def look():
            self.clicks("New screenshot", "picture")
            screen, score = self.sees()
            if screen not in (wanted, "running"):
                self.tab.keyboard.press("Escape")
                self.tab.mouse.click(*on_picture(self.tab, "#closeup-stage", WIDE, BUTTON))
                self.does(self.tab.locator("#calibrate").click, "picture")
                screen, score = self.sees()
            return screen == wanted and (score or wanted != "running")

        return until(look, f"a screenshot of {wanted}")

    def places(self, kind, name, start, end):
        self.tab.get_by_label("Kind").select_option(label=kind)
        self.types("Name", name)

        def drag():
            with pressed(self.tab, *on_picture(self.tab, STAGE, WIDE, start)):
                self.tab.mouse.move(*on_picture(self.tab, STAGE, WIDE, end))

        self.does(drag)

    def names_the_screen(self, name, role, taps=""):
        self.types("Screen", name)
        self.clicks("Learn it")
        self.tab.get_by_label("What it is for").select_option(role)
        self.types("Taps that leave it, in order", taps)
        self.clicks("Set")


def test_a_game_goes_from_the_launcher_to_training_by_mouse_and_keyboard(lab, rack, chromium):
    serials = [f"--serial={rack.device().serial}" for _ in range(2)]
    flags = ["--devices", *serials, "--http=127.0.0.1:0"]
    board = Board(lab.start("dashboard", *flags, variables=rack.variables))
    tab = board.tab(chromium, viewport={"width": 1440, "height": 900})
    person = Person(tab)
    tab.locator(".tile").first.click()
    shows(tab, UPRIGHT)

    # The profile is begun too soon, on the launcher, which stands upright.
    tab.get_by_label("App").select_option(lanes.PACKAGE)
    person.clicks("Calibrate", "picture")
    person.types("Its name", "lanes")
    person.clicks("Start")
    tab.keyboard.press("Escape")
    button(tab, "Start the app").click()
    shows(tab, WIDE)
    take_over(tab)
    person.clicks("Calibrate (not saved)", "picture")

    person.catches("title")
    person.places("a button", "go", BUTTON, BUTTON)
    person.types("Screen", "titel")
    person.clicks("Learn it")
    person.clicks("Remove titel: menu")
    person.names_the_screen("title", "menu", "go")

    person.catches("running")
    person.names_the_screen("running", "play", "key:back")
    person.places("a screen's landmark", "running", (610, 15), (770, 75))
    person.places("a number", "score", (30, 15), (230, 75))
    person.places("a swipe", "up", (600, 400), (600, 200))
    person.places("a swipe", "down", (700, 200), (700, 400))
    person.places("a button", "astray", (100, 40), (100, 40))  # inside the number's box
    person.clicks("Undo", "undo")
    expect(tab.locator("[data-group=controls]")).not_to_contain_text("astray")

    def teach_a_frame():
        score = person.catches("running")
        tab.get_by_placeholder("the number shown").fill(score)
        person.clicks("Teach")
        return "the digits" not in tab.locator("#lacks").inner_text()

    assert any(teach_a_frame() for _ in range(100))

    for action in ("wait", "up", "down"):
        if action != "wait":
            tab.get_by_role("checkbox", name=action, exact=True).check()
        person.types("Action", action)
        person.clicks("Add the action")
    expect(tab.locator("#lacks li")).to_have_text([re.compile("reward"), re.compile("an ending")])
    person.catches("game_over")
    person.names_the_screen("game_over", "ending", "go")
    tab.get_by_label("Reward for").select_option(label="the change in score")
    person.types("Weight", "0.01")
    person.clicks("Add the reward")
    expect(tab.locator("#lacks-heading")).to_have_text("It is calibrated")
    tab.get_by_role("checkbox", name="The game waits for each move").check()
    person.clicks("Set the pace")
    person.clicks("Undo", "undo")
    expect(tab.get_by_role("checkbox", name="The game waits for each move")).not_to_be_checked()
    expect(tab.locator("#train-with code")).to_contain_text("--steps 500000")
    command = shlex.split(tab.locator("#train-with code").inner_text())

    person.clicks("Save and try it", "save")
    expect(tab.locator("#closeup-facts")).to_contain_text(re.compile(r"on trial · return [1-9]"))
    expect(tab.locator("#note")).to_contain_text("ended by game_over")
    expect(tab.locator("#note")).to_contain_text("It found its way back to play.")
    assert not board.faults
    tab.close()
    board.process.terminate()
    board.process.ends_with(0)

    flags = [f"--run-dir={lab.run_dir}", "--actors=2", "--dashboard=127.0.0.1:0"]
    flags += ["--set=eval.interval=0"]  # which would borrow a device
    board = Board(lab.start(*command[1:], *flags, variables=rack.variables))
    lab.when(lambda status: len({each.holder for each in status.devices if each.steps}) == 2)
    holders = [each.holder for each in lab.status().devices]

    def two_more_episodes():
        known = len(lab.table("episodes.csv"))
        return until(lambda: len(rows := lab.table("episodes.csv")[known:]) >= 2 and rows)

    until((lab.run_dir / "episodes.csv").exists)
    two_more_episodes()  # by when any that was cut as the second actor joined has been written
    before = len(lab.table("episodes.csv"))
    tab = board.tab(chromium)
    tab.locator(".tile").first.click()
    take_over(tab)
    two_more_episodes()
    episodes = lab.table("episodes.csv")[before:]
    assert [each.holder for each in lab.status().devices] == holders
    lab.call("stop", lab.run_dir)
    assert {(row["ending"], row["end_reason"]) for row in episodes} == {("terminated", "game_over")}
    assert all(float(row["return"]) > 0 for row in episodes)
