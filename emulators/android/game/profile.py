"""A game's profile: every key of `profile.toml`. Coordinates are pixels at the profile's `size`."""

from collections.abc import Collection, Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rollcast.shared.code.user_code import suggest
from rollcast.shared.config.section import AnyCase, Real, Section, Whole
from rollcast.shared.data.spaces import MIN_IMAGE_SIDE

FORMAT = 1
KEY_PREFIX = "key:"
KEYS = {"back": 4, "enter": 66, "escape": 111}  # Android's codes
SIGNAL_SUFFIXES = ("", "_change", "_rate", "_idle")

Word = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
Coordinate = Annotated[Whole, Field(ge=0)]
Length = Annotated[Whole, Field(ge=1, le=8192)]
Point = tuple[Coordinate, Coordinate]
Region = tuple[Coordinate, Coordinate, Length, Length]  # x, y, width, height
_Byte = Annotated[Whole, Field(ge=0, le=255)]
_Hsv = tuple[Annotated[Whole, Field(ge=0, le=180)], _Byte, _Byte]
Colour = tuple[_Hsv, _Hsv]  # the lowest and the highest
_Side = Annotated[Whole, Field(ge=MIN_IMAGE_SIDE, le=512)]
Seconds = Annotated[Real, Field(ge=0, le=3600)]


class Play(Section):
    screen: Word = "playing"
    period: Real = Field(default=0.1, ge=0.01, le=60)
    max_steps: Whole = Field(default=3_000, ge=1)
    grace: Seconds = 0
    frozen_after: Seconds = 10
    notice_dialogs: bool = True
    leave: tuple[str, ...] = ()

    @property
    def looks_for_dialogs(self) -> bool:
        """In a game that may stand still, any move could pass for a dialog."""
        return self.notice_dialogs and bool(self.frozen_after)

    @property
    def has_time_limit(self) -> bool:
        """One that was chosen, and is not merely the default."""
        return "max_steps" in self.model_fields_set


class Navigation(Section):
    unknown_after: Seconds = 10
    stuck_after: Real = Field(default=30, gt=0, le=3600)
    launch: Real = Field(default=60, gt=0, le=3600)


class Gesture(Section):
    """A swipe; with `hold`, a drag; and with `hold` and no `end`, a long press."""

    start: Point
    end: Point | None = None
    hold: Real = Field(default=0, ge=0, le=10)
    seconds: Real = Field(default=0.2, gt=0, le=10)

    @model_validator(mode="after")
    def _is_more_than_a_tap(self) -> Self:
        if self.end in (None, self.start) and not self.hold:
            raise ValueError("give another `end` to move to, or the seconds to `hold` for")
        return self


class Screen(Section):
    regions: tuple[Region, ...] = ()
    match: Real = Field(default=0.9, gt=0, le=1)
    samples: Whole = Field(default=1, ge=1, le=100)
    taps: tuple[str, ...] = ()
    wait: Seconds = 1
    ends: bool = False
    reason: Word | None = None
    park: bool = False
    optional: bool = False


class Readout(Section):
    kind: Annotated[Literal["number", "bar", "dial", "function"], AnyCase] = "number"
    region: Region
    screen: Word | None = None
    colours: tuple[Colour, ...] = ()
    fills: Annotated[Literal["right", "left", "up", "down"], AnyCase] = "right"
    angles: tuple[Real, Real] = (180, 0)
    function: str = ""
    confidence: Real = Field(default=0.85, ge=0, le=1)
    start: Real | None = None
    max_rise: Real | None = Field(default=None, ge=0)
    max_fall: Real | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if (self.kind == "function") != bool(self.function):
            raise ValueError('`function` and kind = "function" go together')
        if self.kind == "dial" and not (self.colours and self.angles[0] != self.angles[1]):
            raise ValueError("a dial needs its needle's `colours`, and two different `angles`")
        if self.kind in ("dial", "number") and len(self.colours) > 1:
            raise ValueError(f"a {self.kind} has one range in `colours`")
        return self


class Observation(Section):
    region: Region | None = None
    size: tuple[_Side, _Side] = (84, 84)
    grey: bool = True
    signals: dict[str, Annotated[Real, Field(gt=0)]] = {}


class Condition(Section):
    """Whether a signal is within bounds."""

    signal: str = ""
    above: Real | None = None
    below: Real | None = None

    @property
    def is_bounded(self) -> bool:
        return self.above is not None or self.below is not None

    def holds(self, value: float) -> bool:
        return (self.above is None or value > self.above) and (
            self.below is None or value < self.below
        )


class Reward(Condition):
    ramp: tuple[Real, Real] | None = None
    screen: str = ""
    function: str = ""
    weight: Real = 1.0

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        if sum(map(bool, (self.signal, self.screen, self.function))) != 1:
            raise ValueError("give exactly one of `signal`, `screen` and `function`")
        if self.is_bounded + bool(self.ramp) > bool(self.signal):
            raise ValueError("a `signal` takes either `ramp`, or `above` and `below`")
        if self.ramp and self.ramp[0] == self.ramp[1]:
            raise ValueError("`ramp` needs two different numbers")
        return self


class Termination(Condition):
    reason: Word | None = None
    steps: Whole = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _is_a_test(self) -> Self:
        if not (self.signal and self.is_bounded):
            raise ValueError("give a `signal`, and `above` or `below`")
        return self


class GameProfile(Section):
    format: Whole = Field(default=FORMAT, ge=1, le=FORMAT)
    package: str = Field(pattern=r"^[A-Za-z]\w*(\.\w+)+$")
    activity: str = Field(default="", pattern=r"^[\w.$]*$")
    size: tuple[Length, Length]
    play: Play = Play()
    navigation: Navigation = Navigation()
    buttons: dict[Word, Point] = {}
    gestures: dict[Word, Gesture] = {}
    actions: dict[Word, tuple[str, ...]] = {}
    screens: dict[Word, Screen] = {}
    readouts: dict[Word, Readout] = {}
    observation: Observation = Observation()
    reward: tuple[Reward, ...] = ()
    termination: tuple[Termination, ...] = ()

    def readouts_on(self, screen: str | None) -> dict[str, Readout]:
        return {
            name: readout
            for name, readout in self.readouts.items()
            if (readout.screen or self.play.screen) == screen
        }

    @property
    def signals(self) -> list[str]:
        names = self.readouts_on(self.play.screen)
        return [f"{name}{suffix}" for name in names for suffix in SIGNAL_SUFFIXES]

    @property
    def held_buttons(self) -> list[str]:
        """Those that actions hold down."""
        named = (name for own in self.actions.values() for name in own)
        return [name for name in dict.fromkeys(named) if name in self.buttons]

    @property
    def has_slow_actions(self) -> bool:
        """A gesture may take longer than a period."""
        return any(name in self.gestures for own in self.actions.values() for name in own)

    def spot(self, button: str) -> tuple[float, float]:
        return self.share(self.buttons[button])

    def share(self, point: Point) -> tuple[float, float]:
        """As shares of the screen's width and height."""
        (x, y), (width, height) = point, self.size
        return (x + 0.5) / width, (y + 0.5) / height

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        width, height = self.size
        for key, (x, y, w, h) in self._places():
            if x + w > width or y + h > height:
                raise ValueError(f"{key} reaches outside the size, {width}×{height}")
        if both := self.buttons.keys() & self.gestures.keys():
            raise ValueError(f"{min(both)} is the name of a button and of a gesture")
        for name, own in self.actions.items():
            if sum(each in self.gestures for each in own) > 1:
                raise ValueError(f"actions.{name} has several gestures, and may have one")
        if len(set(self.signals)) < len(self.signals):
            raise ValueError("a readout has the name of another's signal")
        for key, name, known in self._references():
            if name not in known:
                advice = suggest(name, known) or f"There are: {', '.join(known) or 'none'}"
                raise ValueError(f"{key} names {name!r}, which is unknown. {advice}")
        return self

    def _places(self) -> Iterator[tuple[str, Region]]:
        yield from ((f"buttons.{name}", (x, y, 1, 1)) for name, (x, y) in self.buttons.items())
        for name, gesture in self.gestures.items():
            for x, y in filter(None, (gesture.start, gesture.end)):
                yield f"gestures.{name}", (x, y, 1, 1)
        for name, screen in self.screens.items():
            yield from ((f"screens.{name}.regions", region) for region in screen.regions)
        yield from ((f"readouts.{n}.region", each.region) for n, each in self.readouts.items())
        if self.observation.region:
            yield "observation.region", self.observation.region

    def _references(self) -> Iterator[tuple[str, str, Collection[str]]]:
        """Each key that names something, the name, and what it may be."""
        buttons = dict.fromkeys([*self.buttons, *self.gestures])
        screens, signals = self.screens, dict.fromkeys(self.signals)
        taps = dict.fromkeys([*buttons, *(f"{KEY_PREFIX}{key}" for key in KEYS)])
        endings = {name: screen for name, screen in screens.items() if screen.ends}
        yield from (("play.leave", tap, taps) for tap in self.play.leave)
        for name, held in self.actions.items():
            yield from ((f"actions.{name}", button, buttons) for button in held)
        for name, screen in self.screens.items():
            yield from ((f"screens.{name}.taps", tap, taps) for tap in screen.taps)
        for name, readout in self.readouts.items():
            if readout.screen:
                yield f"readouts.{name}.screen", readout.screen, screens
        yield from (("observation.signals", n, signals) for n in self.observation.signals)
        yield from (("termination.signal", each.signal, signals) for each in self.termination)
        for term in self.reward:
            if term.signal:
                yield "reward.signal", term.signal, signals
            if term.screen:
                yield "reward.screen (one with ends = true)", term.screen, endings
