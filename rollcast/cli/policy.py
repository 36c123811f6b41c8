"""The commands that play, record, clone and export a policy, with no run going."""

import contextlib
import json
import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rollcast.cli.options import Algo, Assignments, Env, Json, OnDevice, Seed, Source
from rollcast.shared.errors import UserError
from rollcast.shared.telemetry.terminal import ascii_json

if TYPE_CHECKING:
    from rollcast.offline.eval_setup import EvalEnvironment

_NO_SHIELD = 'calf.nominal=""'
_UNSHIELDED = (
    "This is the bare policy. The run's CALF shield is left out, and so is its guarantee. "
    "`rollcast.load_policy` runs the policy shielded."
)


Played = Annotated[
    str | None,
    Argument(metavar="[RUN_DIR]", help="The run directory; with scripts, also a config or recipe."),
]
Scripted = Annotated[
    str | None,
    Option(metavar="PATH", help="Play this function or class instead, such as rule.py:act."),
]
Episodes = Annotated[int, Option(metavar="N", min=1, help="How many episodes, or games, to play.")]
EnvSeed = Annotated[int, Option(metavar="N", min=0, max=2**53, help="The environment's seed.")]
Which = Annotated[
    str | None,
    Option(metavar="latest|best|STEP", help="Which of the run's policies. By default the best."),
]
Bare = Annotated[bool, Option("--bare", help="Leave out the run's CALF shield.")]


def evaluate(
    source: Played = None,
    episodes: Episodes = 10,
    seed: EnvSeed = 0,
    checkpoint: Which = None,
    scripted: Scripted = None,
    env: Env = None,
    assignments: Assignments = None,
    stage: Annotated[
        str | None, Option(metavar="NAME", help="Play this stage of the curriculum.")
    ] = None,
    plays: Annotated[
        list[str] | None,
        Option(
            "--play",
            metavar="SIDE=PLAYER",
            help="Have a side or seat played by random, a script, POLICY[@WHEN] or a human.",
        ),
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="PLAYER", help="In a turn-based game, play this player from each seat."),
    ] = None,
    bare: Bare = False,
    video: Annotated[
        Path | None, Option(metavar="FILE", help="Record a video, as MP4, WebM or GIF.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a policy, acting deterministically."""
    from rollcast.offline import evaluation
    from rollcast.offline.eval_setup import EvalSetup
    from rollcast.shared.process.lifecycle import run_loop

    overrides = [*(assignments or ()), *([f"eval.stage={json.dumps(stage)}"] if stage else [])]
    overrides += [_NO_SHIELD] if bare else []
    setup = EvalSetup.of(source, env, overrides, checkpoint, scripted, plays or (), against or ())
    _require_free_devices(setup.environment)
    score = run_loop(evaluation.evaluate(setup, episodes, seed, video))
    manner = "bare" if bare else "shielded" if setup.environment.config.calf.is_on else ""
    player = setup.taken.in_words(manner) if setup.taken else ""
    print(ascii_json(score.model_dump_json()) if as_json else score.as_text(player))
    score.require_no_crash()


def record(
    source: Played = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to add a file to for each episode.")
    ] = None,
    minari: Annotated[
        str | None,
        Option(metavar="ID", help="Write a new Minari dataset instead, such as cart/expert-v0."),
    ] = None,
    episodes: Episodes = 20,
    seed: EnvSeed = 0,
    checkpoint: Which = None,
    scripted: Scripted = None,
    env: Env = None,
    human: Annotated[
        bool, Option("--human", help="Watch a person play on the first Android device instead.")
    ] = False,
    bare: Bare = False,
    assignments: Assignments = None,
) -> None:
    """Save a policy's episodes, or a person's, as demonstrations."""
    from rollcast.offline import recording
    from rollcast.offline.eval_setup import EvalEnvironment, EvalSetup
    from rollcast.shared.process.lifecycle import run_loop
    from rollcast.shared.process.signals import STOP_SIGNALS, heeded

    if (to := out or minari) is None or (out and minari):
        raise UserError("Say where the episodes go: either --out DIR or --minari ID.")
    if human and scripted:
        raise UserError("Give either --human or --scripted.")
    if human:
        for number in heeded(STOP_SIGNALS):  # each keeps the episode that is under way
            signal.signal(number, signal.default_int_handler)
        returns = recording.record_person(
            EvalEnvironment.of(source, env, assignments or ()), episodes, to
        )
    else:
        overrides = [*(assignments or ()), *([_NO_SHIELD] if bare else [])]
        setup = EvalSetup.of(source, env, overrides, checkpoint, scripted)
        _require_free_devices(setup.environment)
        if setup.environment.config.calf.is_on and not scripted:
            print("The policy plays under its shield, which --bare leaves out.", file=sys.stderr)
        if setup.taken:
            print(f"Recording {setup.taken}.")
        returns = run_loop(recording.record(setup, episodes, seed, to))
    mean = f", with a mean return of {sum(returns) / len(returns):.5g}" if returns else ""
    print(f"Saved {len(returns)} episodes in {to}{mean}.")


def _require_free_devices(environment: "EvalEnvironment") -> None:
    """Two players on one device or robot would spoil both the score and the run's replay."""
    if not (environment.run and environment.run.live_broker()):
        return
    live, stop = (
        environment.run.config(),
        f"`rollcast stop {shlex.quote(str(environment.run.path))}`",
    )
    is_same = (live.env.id, live.env.kwargs) == (
        environment.config.env.id,
        environment.config.env.kwargs,
    )
    if live.env.may_drive_equipment and is_same:
        raise UserError(
            f"The run is live, and drives {live.env.id} in real time. End it with {stop}, or name "
            "other equipment with --env or --set env.kwargs."
        )
    if environment.game and (
        busy := set(environment.config.android.devices) & set(live.android.devices)
    ):
        raise UserError(
            f"The run is live, and plays on {', '.join(sorted(busy))}. End it with {stop}, or "
            "name others with --set android.devices=A,B."
        )


def pretrain(
    demos: Annotated[
        Path,
        Option(metavar="PATH", help="The demonstrations: a folder, a file or a Minari dataset."),
    ],
    source: Source = None,
    env: Env = None,
    algo: Algo = None,
    seed: Seed = None,
    run_dir: Annotated[Path | None, Option(metavar="DIR", help="Where to keep the policy.")] = None,
    updates: Annotated[int, Option(metavar="N", min=1, help="Gradient steps.")] = 5_000,
    device: OnDevice = "auto",
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Clone demonstrations into a policy that `train` can start from."""
    from rollcast import settings

    flags = settings.Flags(env=env, algo=algo, seed=seed, run_dir=run_dir)
    request = settings.request(source, flags, assignments or ())
    from rollcast.launch.devices import one_device
    from rollcast.offline import pretraining

    with contextlib.redirect_stdout(sys.stderr):  # a user's encoder may print
        done = pretraining.pretrain(request, demos, updates, one_device(device, "pretrain"))
    folder = shlex.quote(done.run_dir)
    text = (
        f"Cloned {done.episodes:,} episodes. On {done.held_out_steps:,} held-out steps of "
        f"{done.steps:,}, its {done.measure} is {done.held_out_score:.1%}.\n"
        f"Try it    rollcast eval {folder}\nTrain it  rollcast train --init {folder}"
    )
    print(ascii_json(done.model_dump_json()) if as_json else text)


def export(
    run_dir: Annotated[Path, Argument(metavar="RUN_DIR", help="The run directory.")],
    onnx: Annotated[Path | None, Option(metavar="FILE", help="Write the policy here.")] = None,
    minari: Annotated[
        str | None, Option(metavar="ID", help="Write its replay as this new Minari dataset.")
    ] = None,
    checkpoint: Which = None,
    policy: Annotated[
        str, Option(metavar="NAME", help="Which policy, if the run has several.")
    ] = "default",
    bare: Annotated[
        bool, Option("--bare", help="Needed for a shielded run: the file cannot hold its shield.")
    ] = False,
) -> None:
    """Write a run's policy as ONNX, or its replay as a Minari dataset."""
    if not (onnx or minari):
        raise UserError("Say what to write: --onnx FILE for the policy, or --minari ID for replay.")
    if onnx:
        _export_policy(run_dir, onnx, checkpoint, policy, bare)
    if minari:
        _export_replay(run_dir, minari, policy)


def _export_replay(run_dir: Path, dataset_id: str, policy: str) -> None:
    from rollcast.offline import minari_writer
    from rollcast.shared.storage.run_directory import RunDirectory
    from rollcast.stored_replay import replay_of

    directory = RunDirectory.existing(run_dir)
    _, spec, buffer = replay_of(directory, policy)
    if not buffer.size:
        raise UserError(f"{run_dir} has no steps in replay.")
    with minari_writer.writing(dataset_id, spec, directory.config(), keeps_part=False) as add:
        for rows in buffer.streams():
            add(rows)
    print(f"Wrote {buffer.size:,} steps as the Minari dataset {dataset_id}.")


def _export_policy(
    run_dir: Path, onnx: Path, checkpoint: str | None, policy: str, bare: bool
) -> None:
    from rollcast.shared.errors import extra
    from rollcast.shared.storage.run_directory import RunDirectory
    from rollcast.shared.storage.selection import named, select

    directory = RunDirectory.existing(run_dir)
    taken = select(directory, checkpoint)
    artefact = named(taken.artefacts, policy)
    warning = _UNSHIELDED if directory.config().calf.is_on else ""
    if warning and not bare:
        raise UserError(
            f"{run_dir} plays under the CALF shield, which an ONNX file cannot hold. Add --bare to "
            "export the policy alone, with no guarantee, or run it shielded with "
            "`rollcast.load_policy`."
        )
    with extra("onnx", "`rollcast export`"):
        from rollcast.offline.export import export as write
    inputs, outputs = write(artefact, onnx, warning)
    gives = f"{'outputs are' if outputs[1:] else 'output is'} `{'`, `'.join(outputs)}`"
    print(f"Wrote {onnx} with {taken}. Its {gives}, and its inputs are:")
    for name, example in inputs.items():
        print(f"  {name}: {example.dtype} [{', '.join(map(str, ['batch', *example.shape[1:]]))}]")
    if (frames := artefact.architecture.spec.frames) > 1:
        print(f"A stacked input's second axis is its last {frames} frames, the newest last.")
    if artefact.architecture.spec.action_history:
        print(
            "`latest_actions` has a row for each, the newest last: its numbers in [-1, 1], and "
            "then each choice one-hot. Rows from before the episode began are zeros."
        )
    if "state" in inputs:
        print("`state` is zeros at the start of an episode, and after that the last `next_state`.")
    if warning:
        print(f"Warning: {warning}", file=sys.stderr)
