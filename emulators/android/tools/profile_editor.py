"""A profile that is being calibrated with the mouse, on one screenshot at a time."""

import itertools
import shutil
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rollcast.emulators.android.game.profile import KEY_PREFIX, KEYS
from rollcast.emulators.android.tools.calibration import Calibration
from rollcast.emulators.android.tools.profile_edits import Change, Removal, Screenshot, Start
from rollcast.emulators.android.tools.profile_outline import Line, outline, role_of
from rollcast.emulators.android.tools.screen_report import read_screen
from rollcast.emulators.android.vision import marks, pictures
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.shared.android_profiles import files
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.previews import Mark
from rollcast.shared.records import Array, Record

_MAX_UNDOS = 100


class EditorState(Record):
    """All that the page shows of the profile."""

    folder: str | None = None
    package: str = ""
    size: tuple[int, int] | None = None
    period: float = 0
    waits: bool = False  # for each move
    is_saved: bool = True
    can_undo: bool = False
    lacks: list[str] = []
    names: dict[str, list[str]] = {}  # of each kind of thing that a field may name
    roles: dict[str, tuple[str, tuple[str, ...]]] = {}  # each screen's, with its taps
    outline: list[Line] = []
    screen: str | None = None
    readings: dict[str, str] = {}
    marks: list[Mark] = []


class _Draft(NamedTuple):
    calibration: Calibration
    screen_reader: ScreenReader


class ProfileEditor:
    """Edits go into a draft, which every open page shares."""

    def __init__(self, profile: Callable[[], str], on_read: Callable[[GameFiles], None]) -> None:
        """`on_read` is given the profile whenever it is known to be as it is on disk."""
        self._profile, self._on_read = profile, on_read
        self._draft: _Draft | None = None
        self._earlier: deque[tuple[_Draft | None, bool]] = deque(maxlen=_MAX_UNDOS)
        self._image: Array | None = None
        self._is_saved = True

    def load_screenshot(self, data: bytearray) -> None:
        self._image = pictures.picture(np.frombuffer(data, np.uint8), "That")
        if self._is_saved:
            self._reopen()
        self._fit_if_blank()

    def edit(self, edit: Start | Change) -> None:
        """One that leaves the profile unusable changes nothing."""
        if (image := self._image) is None:
            raise UserError("Take or open a screenshot first.")
        if self._is_saved:  # its file may have been edited since
            self._reopen()
        self._fit_if_blank()
        if isinstance(edit, Start) and files.find(name := edit.name):
            self._profile = lambda: name
            self.discard()
            return
        if isinstance(edit, Start):
            self._adopt(Calibration.new(edit.name, edit.package.strip(), pictures.size_of(image)))
            return
        if self._draft is None:
            raise UserError("Start a profile first.")
        calibration = self._draft.calibration.copy()
        edit.apply(calibration, Screenshot(image, self._draft.screen_reader.view(image).screen))
        try:
            self._adopt(calibration)
        except UserError as error:
            why = str(error).removeprefix(f"{calibration.folder / 'profile.toml'}: ")
            intro = "Something else needs that, so it stays: " * isinstance(edit, Removal)
            raise UserError(intro + why) from None
        self._fit_if_blank()

    def undo(self) -> None:
        """The last edit or discard, back to when the profile was saved."""
        if self._earlier:
            self._draft, self._is_saved = self._earlier.pop()
            self._fit_if_blank()

    def discard(self) -> None:
        earlier = self._draft, self._is_saved
        self._reopen()
        self._earlier.append(earlier)
        self._fit_if_blank()

    def save(self) -> None:
        if self._draft:
            calibration = self._draft.calibration
            calibration.save()
            self._is_saved, self._profile = True, lambda: str(calibration.folder.absolute())
            self._earlier.clear()
            self._on_read(calibration.game)

    def rescue(self) -> Path | None:
        """Write a draft that was not saved into a new folder, beside the profile's own."""
        if self._is_saved or self._draft is None:
            return None
        own = self._draft.calibration.folder
        folders = (own.with_name(f"{own.name}-unsaved-{n}") for n in itertools.count(1))
        folder = next(each for each in folders if not each.exists())
        self._draft.calibration.game.write(folder)
        for script in own.glob("*.py"):  # which its functions may name
            shutil.copy(script, folder)
        return folder

    def state(self) -> EditorState:
        if self._draft is None:
            return EditorState(can_undo=bool(self._earlier))
        calibration, screen_reader = self._draft
        profile = screen_reader.profile
        controls = [*profile.buttons, *profile.gestures]
        state = EditorState(
            folder=str(calibration.folder),
            package=profile.package,
            size=profile.size,
            period=profile.play.period,
            waits=not profile.play.frozen_after,
            is_saved=self._is_saved,
            can_undo=bool(self._earlier),
            lacks=screen_reader.missing(),
            names={
                "number": [n for n, own in profile.readouts.items() if own.kind == "number"],
                "screen": [*profile.screens],
                "ending": [name for name, own in profile.screens.items() if own.ends],
                "control": controls,
                "tap": [*controls, *(KEY_PREFIX + key for key in KEYS)],
                "signal": profile.signals,
            },
            roles={name: role_of(name, profile) for name in profile.screens},
            outline=outline(calibration.game, profile),
        )
        if self._image is not None:
            seen = read_screen(screen_reader, "", self._image)
            state.screen = seen.screen
            state.readings = {name: str(read) for name, read in seen.readings.items()}
            found = marks.marks_of(profile, seen.screen, seen.readings)
            state.marks = [mark for mark in found if mark.kind != "button"]
            state.marks += [marks.button_mark(profile, name) for name in profile.buttons]
            state.marks += [marks.gesture_mark(profile, name) for name in profile.gestures]
            for region in profile.screens[seen.screen].regions if seen.screen else ():
                state.marks.append(Mark(label="", box=marks.box_of(region, profile), kind="screen"))
        return state

    def _adopt(self, calibration: Calibration) -> None:
        draft = _Draft(calibration, calibration.checked())
        self._earlier.append((self._draft, self._is_saved))
        self._draft, self._is_saved = draft, False

    def _reopen(self) -> None:
        calibration = Calibration.open(name) if (name := self._profile()) else None
        self._draft = _Draft(calibration, calibration.checked()) if calibration else None
        self._is_saved = True
        if calibration:
            self._on_read(calibration.game)

    def _fit_if_blank(self) -> None:
        """A profile may have been begun on the launcher, which lies another way than the game."""
        if self._draft is None or (image := self._image) is None:
            return
        calibration, profile = self._draft.calibration.copy(), self._draft.screen_reader.profile
        places = profile.screens, profile.buttons, profile.gestures, profile.readouts
        is_blank = not (any(places) or profile.observation.region)
        if is_blank and profile.size != pictures.size_of(image):
            calibration.set("size", list(pictures.size_of(image)))
            self._draft, self._is_saved = _Draft(calibration, calibration.checked()), False
