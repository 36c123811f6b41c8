"""Reads a profile from its files, and says which key is wrong and how to mend it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rollcast.emulators.android.game.profile import FORMAT, GameProfile
from rollcast.shared.android_profiles.files import PROFILE, GameFiles
from rollcast.shared.code import user_code
from rollcast.shared.config.files import parse_table
from rollcast.shared.errors import UserError, require_known_format

_PATTERNS = {
    "package": "It should be an app's id, such as com.example.game",
    "activity": "It should be a class's name, such as .MainActivity",
}


def profile_of(files: GameFiles) -> GameProfile:
    path = Path(files.folder, PROFILE)
    return validated(parse_table(files.files[PROFILE].tobytes(), path), path)


def validated(table: dict[str, Any], path: Path) -> GameProfile:
    # First, since a later format may have keys that are unknown here.
    if (version := str(table.get("format"))).isdecimal() and int(version):
        require_known_format(str(path), int(version), FORMAT)
    try:
        return GameProfile.model_validate(table)
    except ValidationError as error:
        raise UserError(f"{path}: {_explain(error)}") from None


def function_of(files: GameFiles, path: str, key: str) -> Callable[..., Any]:
    """A file is looked for beside the profile. It is never sent, so each host needs its own."""
    is_file = path.rpartition(":")[0].endswith(".py")
    return user_code.find(str(Path(files.folder, path)) if is_file else path, key)


def _explain(error: ValidationError) -> str:
    # A misspelt key also leaves one missing, and is the better thing to report.
    problem = max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")
    key = ".".join(
        str(part) for part in problem["loc"] if isinstance(part, str) and part != "[key]"
    )
    message = problem["msg"].removeprefix("Value error, ").replace("Input", "It")
    if problem["type"] == "extra_forbidden":
        schema = GameProfile.model_json_schema()
        names = {n for each in (schema, *schema["$defs"].values()) for n in each["properties"]}
        last = str(problem["loc"][-1])
        advice = user_code.suggest(last.lower(), names - {last})
        return f"unknown key {key}. {advice or 'docs/guides/android/profiles.md has the keys.'}"
    if problem["type"] == "string_pattern_mismatch":
        message = _PATTERNS.get(key, "A name is a letter, and then letters, digits, _ or -")
    if problem["type"] == "missing":
        is_item = isinstance(problem["loc"][-1], int)
        return f"{key} has too few numbers." if is_item else f"{key} is missing."
    if isinstance(problem["input"], dict) and problem["type"] == "value_error":
        return f"{f'{key}: ' if key else ''}{message.rstrip('.')}" + "." * (message[-1] != "?")
    return f"{key} cannot be {problem['input']!r:.80}. {message.replace('tuple', 'list')}."
