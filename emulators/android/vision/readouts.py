"""Makes the reader for each kind of readout."""

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import astuple
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from rollcast.emulators.android.game.profile import Readout
from rollcast.emulators.android.game.profile_file import function_of
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.vision.digits.reader import DigitReader, Sample
from rollcast.emulators.android.vision.gauges import BarReader, read_dial
from rollcast.emulators.android.vision.pictures import picture
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

UNREAD = Reading(None, 0.0)
_SEPARATOR = "="


class Reader(NamedTuple):
    read: Callable[[Array], Reading]  # a crop, at the profile's size
    missing_digits: str = ""


def sample_name(number: int, text: str) -> str:
    """A sample's file is named for what it shows."""
    return f"{number}{_SEPARATOR}{quote(text, safe=',')}.png"


class Readers:
    """Learning digits takes a while, so each reader is made when it is first asked for."""

    def __init__(self, files: GameFiles, readouts: Mapping[str, Readout]) -> None:
        self._files, self._readouts = files, readouts
        self._made: dict[str, Reader] = {}
        self._taught: dict[str, DigitReader | None] = {}

    def of(self, name: str) -> Reader:
        if name not in self._made:
            self._made[name] = self._make(name, self._readouts[name])
        return self._made[name]

    def _make(self, name: str, readout: Readout) -> Reader:
        if readout.kind == "function":
            key = f"readouts.{name}.function"
            return Reader(partial(_call, function_of(self._files, readout.function, key), key))
        if readout.kind == "bar":
            bar = BarReader(readout.fills, readout.colours).read
            return Reader(lambda crop: Reading(*astuple(bar(crop))))
        if readout.kind == "dial":
            empty, full = readout.angles
            dial = partial(read_dial, colour=readout.colours[0], empty=empty, full=full)
            return Reader(lambda crop: Reading(*astuple(dial(crop))))
        if digits := self._own_digits(name):
            digits = self._with_shared_font(digits)
            return Reader(partial(_number, digits), digits.missing)
        return Reader(lambda crop: UNREAD, "0123456789")

    def _with_shared_font(self, digits: DigitReader) -> DigitReader:
        numbers = [name for name, readout in self._readouts.items() if readout.kind == "number"]
        # Twice, since the digits of one may be what shows that another is in the same font.
        for name in 2 * numbers:
            with contextlib.suppress(UserError):  # that readout's own reader reports it
                if digits.missing and (other := self._own_digits(name)):
                    digits = digits.with_digits_of(other)
        return digits

    def _own_digits(self, name: str) -> DigitReader | None:
        """None until it has samples."""
        if name not in self._taught:
            samples = [
                Sample(path, picture(data, path), text_of(path))
                for path, data in self._files.under(f"readouts/{name}").items()
            ]
            colour = next(iter(self._readouts[name].colours), None)
            try:
                self._taught[name] = DigitReader.from_samples(samples, colour) if samples else None
            except UserError as error:
                raise UserError(
                    f"The digits of {name} in {self._files.folder} cannot be learnt: {error}"
                ) from None
        return self._taught[name]


def text_of(path: str) -> str:
    return unquote(PurePosixPath(path).stem.split(_SEPARATOR)[-1])


def _number(digits: DigitReader, crop: Array) -> Reading:
    number = digits.read(crop)
    return Reading(number.value, number.confidence)


def _call(function: Callable[..., Any], key: str, crop: Array) -> Reading:
    try:
        answer = function(crop.copy())
        value, confidence = answer if isinstance(answer, tuple) else (answer, 1.0)
        is_read = value is not None and math.isfinite(value) and math.isfinite(confidence)
        return Reading(float(value), float(confidence)) if is_read else UNREAD
    except Exception as error:
        raise UserError(
            f"{key} failed with {error!r}. It is given an RGB crop, and returns a number, "
            "a number and a confidence, or None."
        ) from None
