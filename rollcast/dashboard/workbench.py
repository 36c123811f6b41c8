"""A profile that is being calibrated with the mouse, on one screenshot at a time."""

import threading
from collections.abc import Callable
from typing import Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from rollcast.android.calibration import Calibration
from rollcast.android.reading import see
from rollcast.emulators.android.profile import Region, Word
from rollcast.emulators.android.vision import marks, pictures
from rollcast.emulators.android.vision.sight import Sight
from rollcast.shared.errors import UserError
from rollcast.shared.games.files import GameFiles
from rollcast.shared.records import Array, Record
from rollcast.shared.tiles import Mark, Words

_MAX_PICTURE_BYTES = 32 << 20


class Edit(Record):
    """None of these can name a file or a function."""

    verb: Literal["new", "readout", "button", "observation", "digits", "screen", "screen_region"]
    name: Word
    region: Region = (0, 0, 1, 1)  # at the profile's size
    text: Words = ""  # the number that is shown, or a new profile's package


class Bench(Record):
    """All that the page shows of the profile."""

    folder: str | None = None
    size: tuple[int, int] | None = None
    is_saved: bool = True
    lacks: list[str] = []
    names: dict[str, list[str]] = {}  # of its readouts, numbers, buttons and screens
    screen: str | None = None
    readings: dict[str, str] = {}
    marks: list[Mark] = []


class Workbench:
    """Edits go into a draft, which every open page shares."""

    def __init__(self, profile: Callable[[], str], on_save: Callable[[GameFiles], None]) -> None:
        self._profile, self._on_save = profile, on_save
        self._draft: tuple[Calibration, Sight] | None = None
        self._image: Array | None = None
        self._is_saved = True
        self._lock = threading.Lock()

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/calibration")

        @router.post("/picture")
        async def picture(request: Request) -> Bench:
            data = bytearray()
            async for part in request.stream():
                data += part
                if len(data) > _MAX_PICTURE_BYTES:
                    raise HTTPException(413, f"A picture may have {_MAX_PICTURE_BYTES >> 20} MiB.")
            return await run_in_threadpool(self._doing, lambda: self._look_at(data))

        @router.post("/edit")
        def edit(edit: Edit) -> Bench:
            return self._doing(lambda: self._edit(edit))

        @router.post("/save")
        def save() -> Bench:
            return self._doing(self._save)

        @router.post("/discard")
        def discard() -> Bench:
            return self._doing(self._reopen)

        return router

    def _doing(self, work: Callable[[], None]) -> Bench:
        with self._lock:
            work()
            return self._bench()

    def _look_at(self, data: bytearray) -> None:
        self._image = pictures.picture(np.frombuffer(data, np.uint8), "That")
        if self._is_saved:  # so that changes to its files are not overwritten
            self._reopen()

    def _reopen(self) -> None:
        calibration = Calibration.open(name) if (name := self._profile()) else None
        self._draft = (calibration, calibration.checked()) if calibration else None
        self._is_saved = True

    def _edit(self, edit: Edit) -> None:
        """One that leaves the profile unusable changes nothing."""
        if (image := self._image) is None:
            raise UserError("Take or open a screenshot first.")
        if edit.verb == "new":
            draft = Calibration.new(edit.name, edit.text.strip(), pictures.size_of(image))
        elif self._draft:
            draft = self._draft[0].copy()
            _apply(edit, draft, image, self._draft[1].view(image).screen)
        else:
            raise UserError("Start a profile first.")
        self._draft, self._is_saved = (draft, draft.checked()), False

    def _save(self) -> None:
        if self._draft:
            draft = self._draft[0]
            draft.save()
            self._is_saved, self._profile = True, lambda: str(draft.folder.absolute())
            self._on_save(draft.game)

    def _bench(self) -> Bench:
        if self._draft is None:
            return Bench()
        draft, sight = self._draft
        profile = sight.profile
        screens = dict.fromkeys([profile.play.screen, *profile.screens])
        bench = Bench(
            folder=str(draft.folder),
            size=profile.size,
            is_saved=self._is_saved,
            lacks=sight.missing(),
            names={
                "readout": [*profile.readouts],
                "button": [*profile.buttons],
                "screen": [*screens],
                "number": [n for n, own in profile.readouts.items() if own.kind == "number"],
            },
        )
        if self._image is not None:
            seen = see(sight, "", self._image)
            bench.screen, bench.readings = (
                seen.screen,
                {n: str(r) for n, r in seen.readings.items()},
            )
            found = marks.marks_of(profile, seen.screen, seen.readings)
            bench.marks = [mark for mark in found if mark.kind != "button"]
            bench.marks += [marks.button_mark(profile, name) for name in profile.buttons]
            for region in profile.screens[seen.screen].regions if seen.screen else ():
                bench.marks.append(Mark(label="", box=marks.box_of(region, profile), kind="screen"))
        return bench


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
