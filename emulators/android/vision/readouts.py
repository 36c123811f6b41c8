"""Makes the reader for each kind of readout."""

import math
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

from rollcast.emulators.android.game.profile import Readout
from rollcast.emulators.android.game.profile_file import function_of
from rollcast.emulators.android.game.signals import Reading
from rollcast.emulators.android.vision.digits.reader import DigitReader, Sample
from rollcast.emulators.android.vision.gauges import read_bar, read_dial
from rollcast.emulators.android.vision.pictures import picture
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

Reader = Callable[[Array], Reading]  # of a crop, at the profile's size

UNREAD = Reading(None, 0.0)
_SEPARATOR = "="


def sample_name(number: int, text: str) -> str:
    """A sample's file is named for what it shows."""
    return f"{number}{_SEPARATOR}{quote(text, safe=',')}.png"


def digits_of(files: GameFiles, name: str, readout: Readout) -> DigitReader | None:
    """None until it has samples."""
    samples = [
        Sample(path, picture(data, path), unquote(PurePosixPath(path).stem.split(_SEPARATOR)[-1]))
        for path, data in files.under(f"readouts/{name}").items()
    ]
    try:
        return DigitReader(samples, next(iter(readout.colours), None)) if samples else None
    except UserError as error:
        raise UserError(
            f"The digits of {name} in {files.folder} cannot be learnt: {error}"
        ) from None


def reader_of(files: GameFiles, name: str, readout: Readout) -> tuple[Reader, str]:
    """With the digits that it has yet to be taught."""
    if readout.kind == "function":
        key = f"readouts.{name}.function"
        return partial(_call, function_of(files, readout.function, key), key), ""
    if readout.kind == "bar":
        bar = partial(read_bar, fills=readout.fills, colours=readout.colours)
        return lambda crop: Reading(*astuple(bar(crop))), ""
    if readout.kind == "dial":
        empty, full = readout.angles
        dial = partial(read_dial, colour=readout.colours[0], empty=empty, full=full)
        return lambda crop: Reading(*astuple(dial(crop))), ""
    if digits := digits_of(files, name, readout):
        return partial(_number, digits), digits.missing
    return lambda crop: UNREAD, "0123456789"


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
