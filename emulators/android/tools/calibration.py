"""Changes to a profile. They are written only if the profile still works with them."""

import copy
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from rollcast.emulators.android.game.profile import FORMAT, GameProfile, Region
from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.emulators.android.tools.toml_edit import with_items, with_key
from rollcast.emulators.android.vision import elements, pictures
from rollcast.emulators.android.vision.readouts import sample_name
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.emulators.android.vision.screens import thumbnail
from rollcast.shared.android_profiles import files
from rollcast.shared.android_profiles.files import PROFILE, GameFiles
from rollcast.shared.code.user_code import suggest
from rollcast.shared.config.files import as_text, parse_table
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import replacing
from rollcast.shared.records import Array


class Calibration:
    def __init__(self, game: GameFiles, unsaved: Sequence[str] = ()) -> None:
        self.game = game
        self.folder = Path(game.folder)
        self._unsaved = set(unsaved)
        self._on_disk = self._read_profile()

    @classmethod
    def open(cls, profile: str) -> "Calibration":
        """A profile that ships with rollcast is copied, to where its name is looked up first."""
        game = files.load(profile)
        if Path(game.folder).parent != files.SHIPPED:
            return cls(game)
        copy = str(files.LOCAL / Path(game.folder).name)
        return cls(game.model_copy(update={"folder": copy}), list(game.files))

    @classmethod
    def new(cls, profile: str, package: str, size: tuple[int, int]) -> "Calibration":
        folder = Path(profile).expanduser()
        folder = files.LOCAL / folder if folder.name == profile else folder
        if (folder / PROFILE).exists():
            raise UserError(f"{folder} already holds a profile. Choose another name.")
        text = tomlkit.dumps({"format": FORMAT, "package": package, "size": list(size)})
        return cls(GameFiles(folder=str(folder), files={PROFILE: _bytes(text.encode())}), [PROFILE])

    @property
    def profile(self) -> GameProfile:
        return profile_of(self.game)

    def set(self, key: str, value: Any) -> None:
        """Comments and layout are kept. None removes the key."""
        self._rewrite(key, lambda text: with_key(text, key, value))

    def append(self, key: str, table: dict[str, Any]) -> None:
        self._rewrite(key, lambda text: with_items(text, key, lambda items: items.append(table)))

    def remove_item(self, key: str, index: int) -> None:
        self._rewrite(key, lambda text: with_items(text, key, lambda items: items.pop(index)))

    def forget(self, prefix: str) -> None:
        """The samples whose paths begin so."""
        for path in [path for path in self.game.files if path.startswith(prefix)]:
            del self.game.files[path]
            self._unsaved.add(path)

    def learn_screen(self, name: str, image: Array) -> None:
        if name not in self.profile.screens:
            self.set(f"screens.{name}", {})
        small = thumbnail(self.upright(image), self.profile.size)
        self._add(f"screens/{name}", lambda number: f"{number}.png", small)

    def number_in(self, name: str, image: Array) -> Array:
        """That readout's region, at the profile's size."""
        profile = self.profile
        numbers = [each for each, own in profile.readouts.items() if own.kind == "number"]
        if name not in numbers:
            advice = suggest(name, numbers) or "Give it a region first, with `calibrate region`."
            raise UserError(f"The profile has no number called {name!r}. {advice}")
        return self._cut(image, profile.readouts[name].region)

    def learn_digits(self, name: str, image: Array, text: str) -> None:
        crop = self.number_in(name, image)
        self._add(f"readouts/{name}", lambda number: sample_name(number, text.strip()), crop)

    def learn_element(self, name: str, image: Array, region: Region | None) -> None:
        """Without a region, the image is the element, and `find` gives it its place."""
        x, y, w, h = region or (0, 0, 0, 0)
        if region or name not in self.profile.buttons:
            self.set(f"buttons.{name}", [x + w // 2, y + h // 2])
        if x + w > self.profile.size[0] or y + h > self.profile.size[1]:
            raise UserError(
                "The region reaches outside the size, {}×{}.".format(*self.profile.size)
            )
        self._put(
            f"buttons/{name}.png", pictures.as_png(self._cut(image, region) if region else image)
        )

    def find_elements(self, images: Sequence[Array]) -> dict[str, elements.Found | None]:
        """Each button whose picture is found is moved there."""
        screens = [pictures.resized(self.upright(image), self.profile.size) for image in images]
        places = {}
        for path, data in self.game.under("buttons").items():
            template, name = pictures.picture(data, path), Path(path).stem
            found = filter(None, (elements.find(template, screen) for screen in screens))
            places[name] = place = max(found, key=lambda each: each.match, default=None)
            if place:
                self.set(f"buttons.{name}", list(place.centre))
        return places

    def copy(self) -> "Calibration":
        twin = copy.copy(self)
        twin.game = self.game.model_copy(update={"files": dict(self.game.files)})
        twin._unsaved = set(self._unsaved)
        return twin

    def checked(self) -> ScreenReader:
        """Raises UserError if the profile would not work as it is."""
        screen_reader = ScreenReader(self.game)
        for name in screen_reader.profile.readouts:
            if any(path.startswith((PROFILE, f"readouts/{name}/")) for path in self._unsaved):
                screen_reader.readers.of(name)  # which raises if it cannot be made
        self.game.require_bounded()
        return screen_reader

    def save(self) -> ScreenReader:
        screen_reader = self.checked()
        if PROFILE in self._unsaved and self._read_profile() != self._on_disk:
            raise UserError(
                f"{self.folder / PROFILE} has been changed since it was opened, and is left as "
                "it is. Discard these changes, and make them again."
            )
        for name in sorted(self._unsaved, key=lambda name: name == PROFILE):  # the profile last
            if name not in self.game.files:
                (self.folder / name).unlink(missing_ok=True)
                continue
            with replacing(self.folder / name, "calibrate") as draft:
                draft.write_bytes(self.game.files[name].tobytes())
        self._unsaved.clear()
        self._on_disk = self._read_profile()
        return screen_reader

    def _rewrite(self, key: str, change: Callable[[str], str | None]) -> None:
        data, path = self.game.files[PROFILE].tobytes(), self.folder / PROFILE
        parse_table(data, path)  # which explains a file that cannot be parsed
        if (text := change(as_text(data, path))) is None:
            raise UserError(f"{key} cannot be set in {path}. Edit it by hand.")
        self._put(PROFILE, text.encode())

    def _read_profile(self) -> bytes | None:
        try:
            return (self.folder / PROFILE).read_bytes()
        except OSError:
            return None

    def upright(self, image: Array) -> Array:
        if pictures.is_turned(image, self.profile.size):
            theirs, ours = (
                "{}×{}".format(*s) for s in (pictures.size_of(image), self.profile.size)
            )
            raise UserError(
                f"The picture is {theirs}, and the profile {ours}. Is the game in it? If so, "
                "remove what was taught the other way up, and change the profile's size."
            )
        return image

    def _cut(self, image: Array, region: Region) -> Array:
        crop = pictures.crop(self.upright(image), region, self.profile.size)
        return pictures.resized(crop, region[2:])

    def _add(self, folder: str, name_of: Callable[[int], str], image: Array) -> None:
        """A sample that is given again takes the place of its twin, and so mends a wrong label."""
        png, known = pictures.as_png(image), self.game.under(folder)
        for path in [path for path, data in known.items() if data.tobytes() == png]:
            del self.game.files[path], known[path]
            self._unsaved.add(path)
        names = (f"{folder}/{name_of(number)}" for number in itertools.count(len(known) + 1))
        self._put(next(name for name in names if name not in known), png)

    def _put(self, name: str, data: bytes) -> None:
        self.game.files[name] = _bytes(data)
        self._unsaved.add(name)


def _bytes(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)
