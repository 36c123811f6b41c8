"""Describes a user's algorithm for processes that must not import it."""

import torch

from rollcast.learners.user_algorithms.building import build_own
from rollcast.learners.user_algorithms.declaration import (
    declaration_of_class,
    find_algorithm,
    settings_of_class,
)
from rollcast.learners.user_algorithms.mistakes import blamed, mistake
from rollcast.shared.config import layers
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import Layer
from rollcast.shared.data.spec import Spec
from rollcast.shared.storage.run_directory import RunDirectory


def describe(changes: Layer, run: RunDirectory | None, spec: Spec | None) -> Layer:
    """The class's declaration, and its settings in `changes` as it reads them.

    Raises UserError for a mistake in either. With a `spec`, it also builds the networks.
    """
    path = str(changes.get("algo.name") or (run and run.config().algo.name)).strip()
    kind = find_algorithm(path)
    declared = {layers.DECLARATION: declaration_of_class(kind, path).model_dump(mode="json")}
    config = run.config_under(changes | declared) if run else layers.resolve(changes | declared)
    with blamed(path):
        values = settings_of_class(kind, config.algo).model_dump(mode="json")
        for policy in config.policies:
            settings_of_class(kind, config.of(policy).algo, f"policies.{policy}.algo")

    for policy, spaces in spec.policies.items() if spec else ():
        if spaces.action.kind not in kind.heads:
            problem = f"it has no head for this environment's {spaces.action.kind} actions"
            raise mistake(kind, problem)
        with torch.random.fork_rng(devices=[]):
            build_own(config.of(policy), architecture_for(config.of(policy).algo, spaces))
    given = {f"algo.{name}": value for name, value in values.items() if f"algo.{name}" in changes}
    return given | declared
