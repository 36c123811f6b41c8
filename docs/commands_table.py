"""Prints the reference in commands.md: `python docs/commands_table.py`."""

import typer

from rollcast.cli import app


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def describe(command, context):
    if subcommands := getattr(command, "commands", None):
        for name, own in subcommands.items():
            if not own.hidden:
                describe(own, own.context_class(own, context, name))
        return
    print(f"## {context.command_path}")
    print(f"\n{cell(command.help)}\n")
    if rows := [row for each in command.params if (row := each.get_help_record(context))]:
        print("| Takes | Meaning |\n|---|---|")
        print(*(f"| `{cell(name)}` | {cell(text)} |" for name, text in rows), sep="\n", end="\n\n")


root = typer.main.get_command(app)
describe(root, root.context_class(root, None, "rollcast"))
