"""Which arrays of an observation are scaled for a network, and by what."""

from typing import Literal

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.records import FiniteArray, Record

LINEAR = 5.0  # spreads, beyond which a number is compressed, so that it stays distinct but small
CLIP = 10.0  # where a pixel, or a number under fixed scaling, is cut off instead
IGNORED = 2.0**100  # the spread of a number that has never varied, which makes it 0
LARGEST_RETURN = 5.0  # once scaled, for an algorithm that scales rewards by their returns

# What shares one scale: each number has its own; each feature of all the entities in a set; each
# channel of an image; or a whole array of bytes.
Grouping = Literal["numbers", "entities", "image", "bytes"]


class Scale(Record):
    """A network sees (x − centre) / spread. Both are flat, and of one frame."""

    centre: FiniteArray
    spread: FiniteArray


def scaled_arrays(architecture: Architecture) -> dict[str, Grouping]:
    """A user's own encoder gets its arrays as they are."""
    spec, normalizes = architecture.spec, architecture.normalize_observations
    is_measured = architecture.scaling == "measured"
    images, sets = architecture.convolved, spec.sets if architecture.encoder == "composite" else {}
    left_out = sets.values() if architecture.has_built_in_encoder else spec.leaves
    found: dict[str, Grouping] = {}
    for name, leaf in spec.stored.items():
        if leaf.kind != "Box" or name in left_out:
            continue
        if name in images:
            if is_measured:
                found[name] = "image"
        elif name in sets:
            if is_measured and normalizes:
                found[name] = "entities"
        elif normalizes:
            found[name] = "numbers"
        elif is_measured and leaf.dtype == "uint8":
            found[name] = "bytes"
    return found
