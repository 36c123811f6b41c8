"""The commands under `rollcast android`."""

import contextlib
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from rollcast.cli.android import calibrate
from rollcast.cli.options import Assignments, Images, Json, Profile
from rollcast.shared.outputs import refuse_to_overwrite
from rollcast.shared.telemetry.terminal import ascii_json

if TYPE_CHECKING:
    from rollcast.emulators.android.tools.checks import CheckResult
    from rollcast.emulators.android.tools.target import AndroidTarget

app = Typer(help="Set up, calibrate and check Android devices and games.", no_args_is_help=True)
app.add_typer(calibrate.app, name="calibrate")

Game = Annotated[
    str | None,
    Argument(metavar="[PROFILE|CONFIG]", help="A game's profile, a recipe, a config or a run."),
]
Serials = Annotated[
    list[str] | None,
    Option(
        "--serial",
        "-s",
        metavar="SERIAL",
        help="A device, such as 127.0.0.1:5555. By default the config's, or all that adb lists.",
    ),
]


@app.callback()
def _require_extra(context: Context) -> None:
    if context.invoked_subcommand != "host":
        from rollcast.emulators.environments import require_android

        require_android()


@app.command()
def doctor(game: Game = None, serials: Serials = None, assignments: Assignments = None) -> None:
    """Check the profile and each device, and time their frames."""
    from rollcast.emulators.android.tools.doctor import examine

    _report(examine(_target(game, serials, assignments)))


@app.command()
def host(
    count: Annotated[
        int, Option(metavar="N", min=1, help="How many devices this host should be able to run.")
    ] = 8,
) -> None:
    """Say what this machine lacks to run ReDroid."""
    from rollcast.emulators.android.tools.host_check import check_host

    _report(check_host(count))


@app.command()
def status(game: Game = None, serials: Serials = None, assignments: Assignments = None) -> None:
    """Show what each device is doing."""
    from rollcast.emulators.android.tools import provisioning
    from rollcast.emulators.android.vision.screen_reader import ScreenReader

    target = _target(game, serials, assignments)
    screen_reader = ScreenReader(target.game) if target.game else None
    _tell(target.on_each(lambda adb: provisioning.describe(adb, screen_reader)))


@app.command()
def setup(
    game: Game = None,
    apk: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="Install this APK, with any splits and .obb: files, a folder or a bundle.",
        ),
    ] = None,
    wait: Annotated[
        int, Option(metavar="SECONDS", min=0, help="How long to wait for a device to boot.")
    ] = 300,
    serials: Serials = None,
    assignments: Assignments = None,
) -> None:
    """Wait for boot, install the game, set the screen up, and check that the game shows."""
    from rollcast.emulators.android.game.profile_file import profile_of
    from rollcast.emulators.android.tools import app_files, provisioning

    target = _target(game, serials, assignments)
    profile = profile_of(target.require_game())
    with app_files.unpacked(apk or ()) as found:
        _tell(target.on_each(lambda adb: provisioning.set_up(adb, profile, found, wait)))


@app.command()
def reset(game: Game = None, serials: Serials = None, assignments: Assignments = None) -> None:
    """Put back the screen size, density and animations that `setup` changed."""
    from rollcast.emulators.android.tools import provisioning

    _tell(_target(game, serials, assignments).on_each(provisioning.undo_set_up))


@app.command()
def restart(game: Game = None, serials: Serials = None, assignments: Assignments = None) -> None:
    """Restart the game."""
    from rollcast.emulators.android.game.profile_file import profile_of
    from rollcast.emulators.android.tools import provisioning

    target = _target(game, serials, assignments)
    profile = profile_of(target.require_game())
    _tell(target.on_each(lambda adb: provisioning.restart(adb, profile)))


@app.command()
def screenshot(
    game: Game = None,
    out: Annotated[
        Path, Option(metavar="PATH", help="A .png file for one device, or a folder to add to.")
    ] = Path("screenshots"),
    serials: Serials = None,
    assignments: Assignments = None,
) -> None:
    """Save what each device shows."""
    from rollcast.emulators.android.tools import images

    shots = _target(game, serials, assignments).on_each(images.shown_by)
    paths = images.paths_for(out, list(shots), "--out")
    _tell(
        {
            name: shot if isinstance(shot, Exception) else images.save(shot, path, "--out")
            for (name, shot), path in zip(shots.items(), paths, strict=True)
        }
    )


@app.command()
def read(
    profile: Profile,
    sources: Images,
    draw: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Also draw the readings, in a .png file for one image or a folder for several.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print what a profile sees in pictures."""
    from rollcast.emulators.android.tools import images, screen_report
    from rollcast.emulators.android.vision.screen_reader import ScreenReader
    from rollcast.shared.android_profiles import files

    report = screen_report.ReadReport(images=[])
    names = [Path(each).stem if Path(each).is_file() else each for each in sources]
    paths = images.paths_for(draw, names, "--draw") if draw else []
    if draw and draw.resolve() in (Path(each).expanduser().resolve() for each in sources):
        refuse_to_overwrite(draw, "--draw", "the picture to be read")
    with contextlib.redirect_stdout(sys.stderr):  # a user's readout may print
        screen_reader = ScreenReader(files.load(profile))
        for number, source in enumerate(sources):
            image = images.image_at(source)
            report.images.append(seen := screen_report.read_screen(screen_reader, source, image))
            if paths:
                images.save(
                    screen_report.annotated(screen_reader, seen, image), paths[number], "--draw"
                )
    print(
        ascii_json(report.model_dump_json(indent=2))
        if as_json
        else "\n".join(map(str, report.images))
    )


@app.command()
def virtual(
    count: Annotated[int, Option(metavar="N", min=1, max=64, help="How many devices.")] = 1,
    port: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            max=65_535,
            help="The first device's port. With 0, free ports are chosen.",
        ),
    ] = 6555,
    seed: Annotated[
        int, Option(metavar="N", min=0, help="The seed of the hills and the pop-ups.")
    ] = 0,
    fps: Annotated[
        int, Option(metavar="N", min=1, max=120, help="Frames a second in scrcpy's video.")
    ] = 15,
    screencap_ms: Annotated[
        int, Option(metavar="N", min=0, max=60_000, help="How long a screencap takes.")
    ] = 300,
) -> None:
    """Serve virtual devices with a hill-climbing game, on loopback, and print their serials."""
    from rollcast.emulators.android.tools.virtual_devices import serve
    from rollcast.emulators.android.virtual.options import Options

    serve(count, Options(port=port, seed=seed, fps=fps, screencap_seconds=screencap_ms / 1e3))


def _target(
    game: str | None, serials: list[str] | None, assignments: list[str] | None
) -> "AndroidTarget":
    from rollcast.android_target import target_of

    return target_of(game, serials or (), assignments or ())


def _report(check_host: "Iterable[CheckResult]") -> None:
    """It exits 1 if there is a problem."""
    from rollcast.reporting.summary import aligned

    rows = [(each.level, each.subject, each.detail) for each in check_host]
    print(aligned(rows))
    raise Exit(int(any(level == "problem" for level, _, _ in rows)))


def _tell(outcomes: Mapping[str, object]) -> None:
    """It exits 1 if a device has failed."""
    from rollcast.reporting.summary import aligned

    failed = [name for name, outcome in outcomes.items() if isinstance(outcome, Exception)]
    print(aligned([(n, f"{'failed: ' * (n in failed)}{each}") for n, each in outcomes.items()]))
    raise Exit(int(bool(failed)))
