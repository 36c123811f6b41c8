"""Enough of a shell for adb's users: words, quotes, `;`, `&&`, `||`, `>` and `$?`.

Its programs are the functions that it is given. Nothing is ever run on the host.
"""

import itertools
import re
import shlex
from collections.abc import Awaitable, Callable, Mapping

from rollcast.emulators.android.device.shell import LOOP, ShellChannel
from rollcast.emulators.android.virtual.terminal import Terminal

Program = Callable[[list[str], Terminal], Awaitable[int | None]]

_JOINS = (";", "&&", "||")
_VARIABLE = re.compile(r"\w+=.*")
_TO_NOWHERE = re.compile(r"\s\d?[<>]\s*(/dev/null|&\d)")


async def serve(programs: Mapping[str, Program], line: str, terminal: Terminal) -> None:
    if line.strip() not in ("", "sh", LOOP):
        await terminal.exit(await _run(programs, line, terminal))
        return
    code = 0
    while (typed := await terminal.read_line()) is not None and typed.strip() != "exit":
        code = await _run(programs, typed, terminal)
    await terminal.exit(code)


async def _run(programs: Mapping[str, Program], line: str, terminal: Terminal) -> int:
    lexer = shlex.shlex(_TO_NOWHERE.sub("", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    code, join = 0, ";"
    try:
        for is_join, group in itertools.groupby(list(lexer), _JOINS.__contains__):
            words = [word.replace("$?", str(code)) for word in group]
            if is_join:
                join = words[-1]
            elif join == ";" or (join == "&&") == (code == 0):
                code = await _call(programs, words, terminal)
    except ValueError as error:
        await terminal.print(f"sh: {error}", ShellChannel.STDERR)
        return 2
    return code


async def _call(programs: Mapping[str, Program], words: list[str], terminal: Terminal) -> int:
    words = list(itertools.dropwhile(_VARIABLE.fullmatch, words))
    name, *arguments = words or ["true"]
    if (program := programs.get(name.removeprefix("/system/bin/"))) is None:
        await terminal.print(f"sh: {name}: inaccessible or not found", ShellChannel.STDERR)
        return 127
    try:
        return await program(arguments, terminal) or 0
    except (ValueError, LookupError, OverflowError):
        await terminal.print(
            f"{name}: the virtual device cannot do {arguments}", ShellChannel.STDERR
        )
        return 1
