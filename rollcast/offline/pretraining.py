"""Makes a run directory whose first policy is cloned from demonstrations."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from rollcast.broker.continuation import continuation
from rollcast.broker.replay.batches import BatchReader
from rollcast.broker.replay.demos import buffer_of
from rollcast.broker.replay.scaler import scaler_for
from rollcast.broker.storage import opening
from rollcast.broker.validation import game_for
from rollcast.emulators.environments import describe
from rollcast.learners.device import choose_device, denormals_flushed, torch_tuned
from rollcast.offline.cloning import Cloning, Examples, HeldOut
from rollcast.settings import Request
from rollcast.shared import seeds
from rollcast.shared.config import layers
from rollcast.shared.config.algorithms import architecture_for, require_fit
from rollcast.shared.config.schema import Config
from rollcast.shared.data import controls, demonstrations
from rollcast.shared.data.bundle import Transitions
from rollcast.shared.data.spec import LATEST_ACTIONS, PolicySpec
from rollcast.shared.data.statistics import Measurements
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import run_loop
from rollcast.shared.records import Array, Record
from rollcast.shared.storage.run_directory import RunDirectory

_HELD_OUT_SHARE = 0.1
_MEASURES = {"Box": "explained variance", "Hybrid": "accuracy (or explained variance, if lower)"}


class Pretrained(Record):
    run_dir: str
    episodes: int
    steps: int
    held_out_steps: int
    held_out_score: float
    measure: str  # what that score is


def pretrain(request: Request, demos: Path, updates: int, device: str) -> Pretrained:
    request.require_env_file()
    given = request.config()
    game = game_for(request.directory, given)
    demonstrations.require_in_order(demos, controls.of(given, game))
    whole, code, _ = run_loop(describe(given, game))
    request = request.fitted(whole, has_gpu=choose_device(device).type == "cuda")
    if not request.is_named:
        request = replace(request, directory=RunDirectory(f"{request.directory.path}-pretrained"))
    directory = request.directory
    _require_unused(directory)
    opening.require_writable(directory)
    asked = request.config()
    cautious = {k: v for k, v in asked.algorithm.fine_tuning.items() if k not in request.given}
    config = layers.resolve(layers.flatten(asked.model_dump()), cautious)
    policy, spec = whole.only("`rollcast pretrain`")
    own = config.of(policy)
    require_fit(own.algo, whole, policy)
    episodes = demonstrations.read(demos, spec, as_transitions=False)
    examples, held_out_steps = _examples(episodes, own, spec)

    def show(update: int, held_out: HeldOut) -> None:
        print(
            f"{update:,}/{updates:,} updates, held-out score {held_out.score:.3f}", file=sys.stderr
        )

    torch.manual_seed(seeds.derive(config.seed, "cloning"))
    cloning = Cloning(own, architecture_for(own.algo, spec), choose_device(device))
    cloning.require_gradient(next(iter(examples.held_out())))
    with directory.locked(), torch_tuned(), denormals_flushed():
        artefact, held_out = cloning.fit(examples, updates, show)
        directory.commit(
            config, continuation(directory, config, whole, code, given=request.given).identity
        )
        if game:
            directory.keep_game(game)
        directory.checkpoints.save_initial({policy: artefact})
    return Pretrained(
        run_dir=str(directory.path),
        episodes=len(episodes),
        steps=sum(len(rows) - 1 for rows in episodes),
        held_out_steps=held_out_steps,
        held_out_score=held_out.score,
        measure=_MEASURES.get(spec.action.kind, "accuracy"),
    )


def _require_unused(directory: RunDirectory) -> None:
    if directory.holds_run and directory.has_begun():
        raise UserError(f"{directory.path} holds a run that has begun. Choose another --run-dir.")


def _examples(episodes: list[Array], config: Config, spec: PolicySpec) -> tuple[Examples, int]:
    """Whole episodes are held out, since neighbouring steps are nearly the same."""
    random = np.random.default_rng(seeds.derive(config.seed, "demonstrations"))
    shuffled = [episodes[index] for index in random.permutation(len(episodes))]
    buffer = buffer_of(shuffled, spec)
    rows = buffer.all_transitions()
    if len(rows) < 2:
        raise UserError("Cloning needs two demonstrated steps at least. Record more.")
    held = sum(
        len(each) - 1 for each in shuffled[-max(1, round(_HELD_OUT_SHARE * len(shuffled))) :]
    )
    if len(shuffled) == 1:
        held = max(1, round(_HELD_OUT_SHARE * held))
    training, testing, size = rows[:-held], rows[-held:], config.algo.batch_size

    reader = BatchReader(buffer, spec, config.algo)
    draws = max(1, size // reader.samples_per_draw)

    def draw() -> Transitions:
        samples = reader.samples_for(random.choice(training, (1, draws)), random)
        batch = reader.transitions(samples, n_step=1)
        # A teacher mostly repeats itself, and a clone that saw so would learn only to do the same
        # (the copycat problem, arXiv 2010.14876). Those of other steps teach it to ignore them.
        if LATEST_ACTIONS in batch.observation:
            latest = batch.observation[LATEST_ACTIONS]
            batch.observation[LATEST_ACTIONS] = random.permutation(latest, axis=1)
        return batch

    def held_out() -> Iterator[Transitions]:
        for start in range(0, held, draws):
            yield reader.transitions(testing[start : start + draws, None], n_step=1)

    scaler = scaler_for(config.algo, spec)
    scaler.measure(np.concatenate(episodes), found := Measurements())
    return Examples(draw, held_out, scaler.scales(found)), held
