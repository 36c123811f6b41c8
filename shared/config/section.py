"""What every section of the config has in common, and the kinds of value that it holds."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    """Settings whose docstrings are their lines of help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        ser_json_inf_nan="constants",
        use_attribute_docstrings=True,
    )


def _number(value: Any) -> Any:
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


Whole = Annotated[int, Field(lt=2**53), BeforeValidator(_number)]
Real = Annotated[float, BeforeValidator(_number)]
AnyCase = BeforeValidator(_word)
