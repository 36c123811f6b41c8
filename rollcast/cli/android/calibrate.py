"""The commands under `rollcast android calibrate`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from rollcast.cli.options import Images, Profile
from rollcast.shared.errors import UserError

if TYPE_CHECKING:
    from rollcast.emulators.android.tools.calibration import Calibration
    from rollcast.emulators.android.vision.screen_reader import ScreenReader
    from rollcast.shared.records import Array

app = Typer(
    help="Teach a profile its game. An IMAGE is a screenshot, or adb:SERIAL for a device's screen.",
    no_args_is_help=True,
)

Name = Annotated[str, Argument(metavar="NAME", help="Its name in the profile.")]
Image = Annotated[str, Argument(metavar="IMAGE", help="A screenshot, or adb:SERIAL.")]


@app.command()
def new(
    profile: Annotated[
        str, Argument(metavar="PROFILE", help="A name under profiles/, or a folder.")
    ],
    image: Image,
    package: Annotated[
        str, Option(metavar="NAME", help="The game's Android package, such as com.example.game.")
    ],
) -> None:
    """Start a profile, with the size of a screenshot of its game."""
    from rollcast.emulators.android.tools.calibration import Calibration
    from rollcast.emulators.android.tools.images import image_at
    from rollcast.emulators.android.vision.pictures import size_of

    _save(Calibration.new(profile, package, size_of(image_at(image))))


@app.command()
def region(
    profile: Profile,
    name: Annotated[str, Argument(metavar="NAME", help="A readout, a screen, or `observation`.")],
    regions: Annotated[
        list[str],
        Argument(metavar="X,Y,W,H...", help="Rectangles, in pixels at the profile's screen size."),
    ],
) -> None:
    """Say where a number is, what the policy sees, or which parts a screen is known by.

    A name that the profile does not have yet makes a new number.
    """
    from rollcast.emulators.android.tools.images import region_of

    calibration = _open(profile)
    places = [list(region_of(text)) for text in regions]
    known = calibration.profile
    if name in known.screens and name not in known.readouts:
        calibration.set(f"screens.{name}.regions", places)
    elif len(places) > 1:
        raise UserError(f"Only a screen has several regions, and {name} is not one.")
    else:
        section = name if name == "observation" else f"readouts.{name}"
        calibration.set(f"{section}.region", places[0])
    _save(calibration)


@app.command()
def digits(
    profile: Profile,
    name: Name,
    samples: Annotated[
        list[str],
        Argument(
            metavar="IMAGE=NUMBER...",
            help="An image and its number as shown, such as a.png=493m. If left out, it is asked.",
        ),
    ],
) -> None:
    """Learn a number's glyphs from a few frames. Numbers in one font share their digits."""
    from rollcast.emulators.android.tools.images import image_at

    calibration = _open(profile)
    for sample in samples:
        is_labelled = "=" in sample and not Path(sample).is_file()
        source, _, text = sample.rpartition("=") if is_labelled else (sample, "", "")
        image = image_at(source)
        calibration.learn_digits(
            name, image, text or _ask(source, calibration.number_in(name, image))
        )
    _save(calibration)


@app.command()
def screen(profile: Profile, name: Name, sources: Images) -> None:
    """Learn a screen. What differs between its samples is ignored, so give a few that differ."""
    from rollcast.emulators.android.tools.images import image_at

    calibration = _open(profile)
    images = [image_at(source) for source in sources]
    for image in images:
        calibration.learn_screen(name, image)
    screen_reader = _save(calibration)
    for source, image in zip(sources, images, strict=True):
        if (taken := screen_reader.view(image).screen) != name:
            print(
                f"Warning: {source} is taken for {taken}. Give both regions that tell them apart."
            )


@app.command()
def element(
    profile: Profile,
    name: Name,
    image: Image,
    where: Annotated[
        str | None,
        Argument(
            metavar="[X,Y,W,H]",
            help="Where the button is. Leave it out if the image shows only the button.",
        ),
    ] = None,
) -> None:
    """Keep a picture of a button, for `find` to look for."""
    from rollcast.emulators.android.tools.images import image_at, region_of

    calibration = _open(profile)
    calibration.learn_element(name, image_at(image), region_of(where) if where else None)
    _save(calibration)


@app.command()
def find(profile: Profile, sources: Images) -> None:
    """Look for each button that has a picture, and move it to where it is found."""
    from rollcast.emulators.android.tools.images import image_at

    calibration = _open(profile)
    places = calibration.find_elements([image_at(source) for source in sources])
    if not places:
        raise UserError("No button has a picture yet. Keep one with `calibrate element`.")
    for name, place in places.items():
        print(
            f"{name}: " + (f"at {place.centre}, match {place.match:.2f}" if place else "not found")
        )
    _save(calibration)


@app.command("set")
def assign(
    profile: Profile,
    assignments: Annotated[
        list[str],
        Argument(
            metavar="KEY=VALUE...", help="Profile keys and their values, which are read as TOML."
        ),
    ],
) -> None:
    """Set any keys of profile.toml, such as buttons.gas=[750,430]."""
    from rollcast.shared.config.layers import split_assignment

    calibration = _open(profile)
    for assignment in assignments:
        calibration.set(*split_assignment(assignment))
    _save(calibration)


@app.command()
def check(profile: Profile) -> None:
    """List what a profile still lacks."""
    from rollcast.emulators.android.game.game import uncalibrated
    from rollcast.emulators.android.vision.screen_reader import ScreenReader
    from rollcast.shared.android_profiles import files

    game = files.load(profile)
    if lacks := ScreenReader(game).missing():
        raise UserError(uncalibrated(game, lacks))
    print(f"The profile in {game.folder} is calibrated.")


def _open(profile: str) -> "Calibration":
    from rollcast.emulators.android.tools.calibration import Calibration

    return Calibration.open(profile)


def _save(calibration: "Calibration") -> "ScreenReader":
    screen_reader = calibration.save()
    lacks = "".join(f"\n  - {each}" for each in screen_reader.missing())
    print(
        f"Saved {calibration.folder}. "
        + (f"It still lacks:{lacks}" if lacks else "It is calibrated.")
    )
    return screen_reader


def _ask(source: str, crop: "Array") -> str:
    from rollcast.emulators.android.tools import images

    with tempfile.TemporaryDirectory() as scratch:
        path = images.save(crop, Path(scratch, "number.png"), "calibrate")
        print(f"What number does {source} show? It is cut out in {path}: ", end="", flush=True)
        if text := sys.stdin.readline().strip():
            return text
    raise UserError(f"No number was typed for {source}. Give it as {source}=NUMBER.")
