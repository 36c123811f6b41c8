"""The typed record that every message and stored file is made of, and its field types."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, ValidationError


class Record(BaseModel):
    """A validated value. Unknown fields are ignored, so that a later release may add some."""

    model_config = ConfigDict(
        allow_inf_nan=False, defer_build=True, serialize_by_alias=True, validate_by_name=True
    )


def stored_as(name: str) -> Any:
    """Annotates a field that has another name on the wire and on disk."""
    return Field(validation_alias=name, serialization_alias=name)


def _require_array(value: object) -> NDArray[Any]:
    if not isinstance(value, np.ndarray):
        raise ValueError("expected an array")
    return value


def _require_finite(array: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite(array).all():
        raise ValueError("the array holds NaN or infinity")
    return array


def _require_printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("only printable characters are allowed")
    return text


MAX_NAME_LENGTH = 64
MAX_COUNT = 2**53 - 1  # exact in any language's JSON

Array = Annotated[NDArray[Any], PlainValidator(_require_array)]
FiniteArray = Annotated[Array, AfterValidator(_require_finite)]
Tensors = dict[str, FiniteArray]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Name = Annotated[
    str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_require_printable)
]

PartName = Literal["critic", "policy"]
PARTS: tuple[PartName, ...] = ("critic", "policy")
PEER: dict[PartName, PartName] = {"critic": "policy", "policy": "critic"}

Role = Literal["broker", "actor", "evaluator", "critic", "policy", "both"]


def parts_of(role: Role) -> tuple[PartName, ...]:
    """The parts of the algorithm that a role trains."""
    return tuple(part for part in PARTS if role in (part, "both"))


def printable(text: str, limit: int) -> str:
    """Somebody else's text as one bounded line, with no control characters."""
    return "".join(char if char.isprintable() else " " for char in text[:limit])


def first_problem(error: ValidationError) -> str:
    """The first thing wrong with a record, and where."""
    problem = error.errors(include_input=False)[0]
    return printable(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}", 300)
