"""The `rollcast` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys

import typer

from rollcast.cli import android, control, dashboard, inspect, policy, roles, sweep, train
from rollcast.shared.errors import RollcastError
from rollcast.shared.telemetry.terminal import guard_streams

app = typer.Typer(
    help="Train reinforcement-learning agents with actors and learners in separate processes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(train.train)
app.command()(sweep.sweep)
app.command()(inspect.status)
app.command()(inspect.profile)
app.command()(dashboard.dashboard)
app.command()(inspect.view)
app.command("eval")(policy.evaluate)
app.command()(policy.record)
app.command()(policy.pretrain)
app.command()(policy.export)
app.command()(inspect.compare)
app.command()(train.config)
app.command()(control.pause)
app.command()(control.resume)
app.command()(control.stop)
app.command()(control.scale)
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
        from rollcast.shared.telemetry.events import ToLauncher, error_record

        print(f"Error: {error}", file=sys.stderr)
        ToLauncher().handle(error_record(error))
        sys.exit(error.exit_code)
