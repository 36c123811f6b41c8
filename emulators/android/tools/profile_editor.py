"""A profile that is being calibrated with the mouse, on one screenshot at a time."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import ConfigDict

from rollcast.emulators.android.game.profile import Region, Word
from rollcast.emulators.android.tools.calibration import Calibration
from rollcast.emulators.android.tools.screen_report import read_screen
from rollcast.emulators.android.vision import marks, pictures
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.previews import Mark, Words
from rollcast.shared.records import Array, Record


class Edit(Record):
    """None of these can name a file or a function."""

    model_config = ConfigDict(defer_build=False)  # or FastAPI warns at the first request

    verb: Literal["new", "readout", "button", "observation", "digits", "screen", "screen_region"]
    name: Word
    region: Region = (0, 0, 1, 1)  # at the profile's size
    text: Words = ""  # the number that is shown, or a new profile's package
    removes: bool = False  # what that verb would place


class EditorState(Record):
    """All that the page shows of the profile."""

    folder: str | None = None
    size: tuple[int, int] | None = None
    is_saved: bool = True
    lacks: list[str] = []
    names: dict[str, list[str]] = {}  # of its readouts, numbers, buttons and screens
    screen: str | None = None
    readings: dict[str, str] = {}
    marks: list[Mark] = []


class ProfileEditor:
    """Edits go into a draft, which every open page shares."""

    def __init__(self, profile: Callable[[], str], on_read: Callable[[GameFiles], None]) -> None:
        """`on_read` is given the profile whenever it is known to be as it is on disk."""
        self._profile, self._on_read = profile, on_read
        self._draft: tuple[Calibration, ScreenReader] | None = None
        self._image: Array | None = None
        self._is_saved = True

    def load_screenshot(self, data: bytearray) -> None:
        self._image = pictures.picture(np.frombuffer(data, np.uint8), "That")
        if self._is_saved:
            self.reopen()

    def reopen(self) -> None:
        calibration = Calibration.open(name) if (name := self._profile()) else None
        self._draft = (calibration, calibration.checked()) if calibration else None
        self._is_saved = True
        if calibration:
            self._on_read(calibration.game)

    def edit(self, edit: Edit) -> None:
        """One that leaves the profile unusable changes nothing."""
        if (image := self._image) is None:
            raise UserError("Take or open a screenshot first.")
        if self._is_saved:  # its file may have been edited since
            self.reopen()
        if edit.verb == "new":
            draft = Calibration.new(edit.name, edit.text.strip(), pictures.size_of(image))
        elif self._draft:
            draft = self._draft[0].copy()
            if edit.removes:
                _remove(edit, draft)
            else:
                _apply(edit, draft, image, self._draft[1].view(image).screen)
        else:
            raise UserError("Start a profile first.")
        self._draft, self._is_saved = (draft, draft.checked()), False

    def save(self) -> None:
        if self._draft:
            draft = self._draft[0]
            draft.save()
            self._is_saved, self._profile = True, lambda: str(draft.folder.absolute())
            self._on_read(draft.game)

    def state(self) -> EditorState:
        if self._draft is None:
            return EditorState()
        draft, screen_reader = self._draft
        profile = screen_reader.profile
        screens = dict.fromkeys([profile.play.screen, *profile.screens])
        state = EditorState(
            folder=str(draft.folder),
            size=profile.size,
            is_saved=self._is_saved,
            lacks=screen_reader.missing(),
            names={
                "readout": [*profile.readouts],
                "button": [*profile.buttons],
                "screen": [*screens],
                "number": [n for n, own in profile.readouts.items() if own.kind == "number"],
            },
        )
        if self._image is not None:
            seen = read_screen(screen_reader, "", self._image)
            state.screen, state.readings = (
                seen.screen,
                {n: str(r) for n, r in seen.readings.items()},
            )
            found = marks.marks_of(profile, seen.screen, seen.readings)
            state.marks = [mark for mark in found if mark.kind != "button"]
            state.marks += [marks.button_mark(profile, name) for name in profile.buttons]
            for region in profile.screens[seen.screen].regions if seen.screen else ():
                state.marks.append(Mark(label="", box=marks.box_of(region, profile), kind="screen"))
        return state


def _apply(edit: Edit, draft: Calibration, image: Array, screen: str | None) -> None:
    name, (x, y, width, height), profile = edit.name, edit.region, draft.profile
    match edit.verb:
        case "readout":
            draft.set(f"readouts.{name}.region", list(edit.region))
            if name not in profile.readouts and screen not in (None, profile.play.screen):
                draft.set(f"readouts.{name}.screen", screen)
        case "observation":
            draft.set("observation.region", list(edit.region))
        case "button":
            draft.set(f"buttons.{name}", [x + width // 2, y + height // 2])
        case "digits":
            draft.learn_digits(name, image, edit.text)
        case "screen":
            draft.learn_screen(name, image)
        case "screen_region":
            known = profile.screens[name].regions if name in profile.screens else ()
            draft.set(f"screens.{name}.regions", [*map(list, known), list(edit.region)])


def _remove(edit: Edit, draft: Calibration) -> None:
    name, profile = edit.name, draft.profile
    match edit.verb:
        case "readout" if name in profile.readouts:
            draft.set(f"readouts.{name}", None)
            draft.forget(f"readouts/{name}/")
        case "button" if name in profile.buttons:
            draft.set(f"buttons.{name}", None)
            draft.forget(f"buttons/{name}.")
        case "screen_region" if name in profile.screens:
            draft.set(f"screens.{name}.regions", None)
        case "observation":
            draft.set("observation.region", None)
        case _:
            raise UserError(f"The profile has nothing of that kind called {name!r}.")
