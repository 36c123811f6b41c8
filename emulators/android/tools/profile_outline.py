"""Everything in a profile, as lines that the dashboard lists and can remove."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from rollcast.emulators.android.game.profile import Condition, GameProfile, Reward
from rollcast.emulators.android.tools.profile_edits import Kind
from rollcast.emulators.android.vision.readouts import text_of
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.records import Record


class Line(Record):
    kind: Kind
    name: str  # as a `Removal` takes it
    text: str
    group: str


def outline(files: GameFiles, profile: GameProfile) -> list[Line]:
    groups = {
        "screens": _screens(files, profile),
        "readouts": _readouts(files, profile),
        "controls": _controls(profile),
        "actions": _actions(profile),
        "rewards": _rewards(profile),
        "endings": _endings(profile),
    }
    return [
        Line(kind=kind, name=name, text=text, group=group)
        for group, lines in groups.items()
        for kind, name, text in lines
    ]


def role_of(name: str, profile: GameProfile) -> tuple[str, tuple[str, ...]]:
    """As a `ScreenRole` sets it, with the screen's taps."""
    if name == profile.play.screen:
        return "play", profile.play.leave
    screen = profile.screens[name]
    return "person" if screen.park else "ending" if screen.ends else "menu", screen.taps


_Lines = Iterator[tuple[Kind, str, str]]


def _screens(files: GameFiles, profile: GameProfile) -> _Lines:
    for name, screen in profile.screens.items():
        role, taps = role_of(name, profile)
        yield "screen", name, f"{name}: {role}" + (f", tap {', then '.join(taps)}" if taps else "")
        if screen.regions:
            yield "landmarks", name, f"the landmarks of {name}"
        for path in files.under(f"screens/{name}"):
            yield "sample", path, f"sample {PurePosixPath(path).stem} of {name}"


def _readouts(files: GameFiles, profile: GameProfile) -> _Lines:
    for name, readout in profile.readouts.items():
        yield "readout", name, f"{name}: a {readout.kind}"
        for path in files.under(f"readouts/{name}"):
            yield "sample", path, f"{name} taught as {text_of(path)}"


def _controls(profile: GameProfile) -> _Lines:
    yield from (("button", name, f"{name}: a button") for name in profile.buttons)
    for name, gesture in profile.gestures.items():
        kind = "long press" if not gesture.end else "drag" if gesture.hold else "swipe"
        yield "gesture", name, f"{name}: a {kind}"
    if profile.observation.region:
        yield "observation", "", "what the policy sees"


def _actions(profile: GameProfile) -> _Lines:
    for name, parts in profile.actions.items():
        yield "action", name, f"{name}: {' and '.join(parts) or 'no touch'}"


def _rewards(profile: GameProfile) -> _Lines:
    for index, term in enumerate(profile.reward):
        yield "reward", str(index), f"{term.weight:g} × {_amount(term)}"


def _endings(profile: GameProfile) -> _Lines:
    for index, rule in enumerate(profile.termination):
        yield (
            "termination",
            str(index),
            f"when {_condition(rule)}" + f", for {rule.steps} steps" * (rule.steps > 1),
        )
    if profile.play.has_time_limit:
        yield "time_limit", "", f"after {profile.play.max_steps:,} steps"


def _amount(term: Reward) -> str:
    if term.screen:
        return f"reaching {term.screen}"
    if term.ramp:
        return "{} from {:g} to {:g}".format(term.signal, *term.ramp)
    return term.function or _condition(term)


def _condition(rule: Condition) -> str:
    bounds = {"above": rule.above, "below": rule.below}
    given = " and".join(f" {side} {at:g}" for side, at in bounds.items() if at is not None)
    return rule.signal + (given and f" is{given}")
