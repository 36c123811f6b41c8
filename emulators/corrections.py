"""Reads the action that was really taken, where a person or a rule has overruled the policy."""

from collections.abc import Mapping

from rollcast.shared.data.actions import ActionLayout
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.records import Array

KEY = "intervene_action"  # as in SERL (Luo and others, arXiv 2410.21845)


def correction_in(info: object, layout: ActionLayout) -> Array | None:
    """As actions are stored."""
    if (action := info.get(KEY) if isinstance(info, Mapping) else None) is None:
        return None
    try:
        return layout.stored(action)
    except SpaceMismatch as error:
        raise SpaceMismatch(f"info[{KEY!r}] is {action!r:.80}, which {error}") from None
