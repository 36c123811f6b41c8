"""What every section of the config has in common, and the kinds of value that it holds."""

from pathlib import PurePath
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from rollcast.shared.errors import Malformed
from rollcast.shared.protocol import codec


class Section(BaseModel):
    """Settings whose docstrings are their lines of help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        ser_json_inf_nan="constants",
        use_attribute_docstrings=True,
    )


def as_number(value: Any) -> Any:
    """Take `1e6` even where it arrives as text, and never take `true` for 1."""
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if isinstance(value, str):
        for parse in (int, float):
            try:
                return parse(value)
            except ValueError:
                continue
    return value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def as_plain_data(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: as_plain_data(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_plain_data, value))
    return str(value) if isinstance(value, PurePath) else value


def _can_travel(kwargs: dict[str, JsonValue]) -> dict[str, JsonValue]:
    try:
        codec.decode(codec.encode(kwargs))
    except (Malformed, OverflowError, TypeError, ValueError):
        raise ValueError(
            "Input should fit in a message: 4 MiB, lists of 65,536 and integers of 64 bits"
        ) from None
    return kwargs


Whole = Annotated[int, Field(lt=2**53), BeforeValidator(as_number)]
Real = Annotated[float, BeforeValidator(as_number)]
AnyCase = BeforeValidator(_word)
Arguments = Annotated[
    dict[str, JsonValue], BeforeValidator(as_plain_data), AfterValidator(_can_travel)
]
