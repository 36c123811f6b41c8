"""The `rollcast` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys

import typer

from rollcast.cli import android, dashboard, inspecting, policies, roles, steering, training
from rollcast.shared.errors import RollcastError
from rollcast.shared.terminal import guard_streams

app = typer.Typer(
    help="Train reinforcement-learning agents with actors and learners in separate processes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(training.train)
app.command()(inspecting.status)
app.command()(inspecting.profile)
app.command()(dashboard.dashboard)
app.command()(inspecting.view)
app.command("eval")(policies.evaluate)
app.command()(policies.record)
app.command()(policies.pretrain)
app.command()(policies.export)
app.command()(inspecting.compare)
app.command()(training.config)
app.command()(steering.pause)
app.command()(steering.resume)
app.command()(steering.stop)
app.command()(steering.scale)
app.command()(roles.broker)
app.command()(roles.learner)
app.command()(roles.actor)
app.command()(roles.keygen)
app.add_typer(android.app, name="android")


def main(arguments: list[str] | None = None) -> None:
    guard_streams()
    try:
        app(arguments, prog_name="rollcast")
    except RollcastError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
