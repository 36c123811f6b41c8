"""Each change that the dashboard can make to a profile. None can name a file or a function."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from rollcast.emulators.android.game.profile import Point, Region, Word
from rollcast.emulators.android.tools.calibration import Calibration
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.previews import Words
from rollcast.shared.records import Array, Record

Names = Annotated[list[Words], Field(max_length=20)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Kind = Literal[
    "screen", "landmarks", "readout", "sample", "button", "gesture", "observation", "action",
    "reward", "termination", "time_limit",
]  # fmt: skip

_LONG_PRESS_SECONDS = 0.8


class Screenshot(NamedTuple):
    image: Array
    screen: str | None  # if it is a known one


class _Edit(Record):
    model_config = ConfigDict(defer_build=False)  # or FastAPI warns at the first request


class Start(_Edit):
    verb: Literal["new"] = "new"
    name: Word
    package: Words


class Place(_Edit):
    verb: Literal["number", "bar", "button", "observation", "landmark"]
    name: Word
    region: Region  # at the profile's size

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.upright(shot.image)
        name, (x, y, width, height), profile = self.name, self.region, draft.profile
        match self.verb:
            case "number" | "bar":
                draft.set(f"readouts.{name}.region", list(self.region))
                if self.verb == "bar" and name not in profile.readouts:
                    draft.set(f"readouts.{name}.kind", "bar")
                    draft.set(f"readouts.{name}.fills", "right" if width >= height else "up")
                if shot.screen:
                    is_play = shot.screen == profile.play.screen
                    draft.set(f"readouts.{name}.screen", None if is_play else shot.screen)
            case "observation":
                draft.set("observation.region", list(self.region))
            case "button":
                draft.set(f"buttons.{name}", [x + width // 2, y + height // 2])
            case "landmark":
                known = profile.screens[name].regions if name in profile.screens else ()
                draft.set(f"screens.{name}.regions", [*map(list, known), list(self.region)])


class Gesture(_Edit):
    verb: Literal["swipe", "drag", "long_press"]
    name: Word
    start: Point
    end: Point

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.upright(shot.image)
        gesture: dict[str, Any] = {"start": list(self.start)}
        if self.verb != "long_press":
            gesture["end"] = list(self.end)
        if self.verb != "swipe":
            gesture["hold"] = _LONG_PRESS_SECONDS
        draft.set(f"gestures.{self.name}", gesture)


class Digits(_Edit):
    verb: Literal["digits"] = "digits"
    name: Word
    text: Words  # the number that is shown

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.learn_digits(self.name, shot.image, self.text)


class ScreenSample(_Edit):
    verb: Literal["screen"] = "screen"
    name: Word

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.learn_screen(self.name, shot.image)


class ScreenRole(_Edit):
    verb: Literal["role"] = "role"
    name: Word
    role: Literal["play", "ending", "menu", "person"]
    taps: Names = []  # that lead on towards play, or out of it

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        name, profile, is_play = self.name, draft.profile, self.role == "play"
        if name not in profile.screens:
            raise UserError(f"Learn the screen {name} first.")
        if is_play:
            draft.set("play.screen", name)
            draft.set("play.leave", self.taps or None)
        elif name == profile.play.screen:
            raise UserError(f"{name} is where the game is played. Give another screen that role.")
        draft.set(f"screens.{name}.ends", self.role == "ending" or None)
        draft.set(f"screens.{name}.park", self.role == "person" or None)
        draft.set(f"screens.{name}.taps", None if is_play else self.taps or None)


class Action(_Edit):
    verb: Literal["action"] = "action"
    name: Word
    parts: Names = []  # buttons and a gesture

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.set(f"actions.{self.name}", self.parts)


class RewardTerm(_Edit):
    verb: Literal["reward"] = "reward"
    source: Literal["signal", "screen"]
    name: Words
    weight: Number

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.append("reward", {self.source: self.name, "weight": self.weight})


class Termination(_Edit):
    verb: Literal["termination"] = "termination"
    signal: Words
    side: Literal["above", "below"]
    bound: Number

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        # One value may be misread, but a change shows in only one step.
        steps = 1 if self.signal.endswith("_change") else 3
        rule = {"signal": self.signal, self.side: self.bound, "steps": steps}
        is_stuck = self.signal.endswith("_idle") and self.side == "above"
        draft.append("termination", rule | ({"reason": "stuck"} if is_stuck else {}))


class TimeLimit(_Edit):
    verb: Literal["time_limit"] = "time_limit"
    steps: Annotated[int, Field(ge=1, le=10**9)]

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        draft.set("play.max_steps", self.steps)


class Pace(_Edit):
    verb: Literal["pace"] = "pace"
    period: Number
    waits: bool  # whether the game stands still until the next move

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        if self.waits != (not draft.profile.play.frozen_after):
            draft.set("play.frozen_after", 0 if self.waits else None)
        draft.set("play.period", self.period)


class Package(_Edit):
    verb: Literal["package"] = "package"
    package: Words

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        if self.package.strip() != draft.profile.package:
            draft.set("package", self.package.strip())
            draft.set("activity", None)


class Removal(_Edit):
    verb: Literal["remove"] = "remove"
    kind: Kind
    name: Words  # a sample's path in the profile, or the index of a reward or a termination

    def apply(self, draft: Calibration, shot: Screenshot) -> None:
        kind, name, profile = self.kind, self.name, draft.profile
        if kind == "screen":  # its readouts keep their digits, and go to the play screen
            for readout in [each for each, own in profile.readouts.items() if own.screen == name]:
                draft.set(f"readouts.{readout}.screen", None)
        match kind:
            case "screen" | "readout" | "button" | "gesture" | "action" if name in getattr(
                profile, section := f"{self.kind}s"
            ):
                draft.set(f"{section}.{name}", None)
                draft.forget(f"{section}/{name}{'.' if self.kind == 'button' else '/'}")
            case "landmarks" if name in profile.screens:
                draft.set(f"screens.{name}.regions", None)
            case "sample" if name in draft.game.files and len(PurePosixPath(name).parts) == 3:
                draft.forget(name)
            case "observation":
                draft.set("observation.region", None)
            case "time_limit":
                draft.set("play.max_steps", None)
            case "reward" | "termination" if name in map(str, range(len(getattr(profile, kind)))):
                draft.remove_item(kind, int(name))
            case _:
                raise UserError(f"The profile has no {self.kind} called {name!r}.")


Change = (
    Place | Gesture | Digits | ScreenSample | ScreenRole | Action | RewardTerm | Termination
    | TimeLimit | Pace | Package | Removal
)  # fmt: skip
Edit = Annotated[Start | Change, Field(discriminator="verb")]
