"""All that a calibrated profile can see in a frame."""

from dataclasses import dataclass

from rollcast.emulators.android.game.profile import Screen
from rollcast.emulators.android.game.profile_file import profile_of
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.vision import pictures
from rollcast.emulators.android.vision.readouts import Readers
from rollcast.emulators.android.vision.screens import ScreenModel, thumbnail
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.records import Array


@dataclass(frozen=True)
class View:
    image: Array
    small: Array
    screen: str | None  # if it is a known one
    is_turned: bool  # against the profile, as when the game has quit


class ScreenReader:
    def __init__(self, files: GameFiles) -> None:
        self.profile = profile = profile_of(files)
        self._models: dict[str, ScreenModel] = {}
        self.play_samples: list[Array] = []  # as thumbnails
        for name, screen in profile.screens.items():
            if samples := files.under(f"screens/{name}"):
                images = [pictures.picture(data, path) for path, data in samples.items()]
                small = [thumbnail(image, profile.size) for image in images]
                self._models[name] = ScreenModel(name, small, screen.regions, profile.size)
                if name == profile.play.screen:
                    self.play_samples = small
        self._files = files
        self.readers = Readers(files, profile.readouts)

    def view(self, image: Array) -> View:
        """Another screen wins over the play screen, which may still show round a pop-up."""
        profile = self.profile
        small, is_turned = thumbnail(image, profile.size), pictures.is_turned(image, profile.size)
        ranked = [
            (name != profile.play.screen, match, name)
            for name, match in self.matches(small).items()
            if match >= profile.screens[name].match and not is_turned
        ]
        return View(image, small, max(ranked)[2] if ranked else None, is_turned)

    def matches(self, small: Array) -> dict[str, float]:
        return {name: model.match(small) for name, model in self._models.items()}

    def readings(self, view: View) -> dict[str, Reading]:
        return {name: self.read(name, view.image) for name in self.profile.readouts_on(view.screen)}

    def read(self, name: str, image: Array) -> Reading:
        region = self.profile.readouts[name].region
        crop = pictures.crop(image, region, self.profile.size)
        return self.readers.of(name).read(pictures.resized(crop, region[2:]))

    def missing(self, *, needs_ending: bool = True) -> list[str]:
        """What must still be calibrated before training can learn from the game."""
        profile = self.profile
        screens, lacks = {profile.play.screen: Screen()} | profile.screens, []
        for name, screen in screens.items():
            short = screen.samples - len(self._files.under(f"screens/{name}"))
            if name == profile.play.screen and name not in profile.screens and profile.screens:
                lacks.append(f"the screen on which the game is played, as there is no {name}")
            elif short > 0 and (name == profile.play.screen or not screen.optional):
                lacks.append(
                    f"{f'{short} samples' if short > 1 else 'a sample'} of the screen {name}"
                )
        for name in profile.readouts_on(profile.play.screen):
            if digits := self.readers.of(name).missing_digits:
                lacks.append(f"the digits {' '.join(digits)} of the readout {name}")
        if len(set(map(frozenset, profile.actions.values()))) < 2:
            lacks.append("two actions that touch differently")
        if not any(term.weight for term in profile.reward):
            lacks.append("a reward")
        has_screen = any(screen.ends for screen in profile.screens.values())
        if needs_ending and not (has_screen or profile.termination or profile.play.has_time_limit):
            lacks.append("an ending: a screen, a bound on a reading, or a time limit")
        return lacks
