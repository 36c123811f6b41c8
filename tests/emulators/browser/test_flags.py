"""A flag is 0 or 1 wherever an action is made."""

import numpy as np
import onnxruntime
import torch

from rollcast.actors.trained import trained, untrained
from rollcast.emulators.browser import contract
from rollcast.offline.export import export
from rollcast.results import TrainedPolicy
from rollcast.shared.artefact import Artefact
from rollcast.shared.config.algorithms import blueprint_for
from rollcast.shared.networks.layers import weights_of
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.spaces import ObservationCodec
from rollcast.shared.spec import Spec
from tests.emulators.browser.test_bridge import config_of
from tests.samples import scaled

CONFIG = config_of({"agents": {"default": 1}})
SPEC = contract.spec_of(CONFIG).policies["default"]


def test_actors_load_policy_and_onnx_round_a_flag_and_no_range(tmp_path):
    torch.manual_seed(0)
    blueprint, random = blueprint_for(CONFIG.algo, SPEC), np.random.default_rng(0)
    network = scaled(PolicyNetwork(blueprint))
    network.head.last.bias.data.zero_()
    artefact = Artefact(version=1, blueprint=blueprint, tensors=weights_of(network))
    seen = random.normal(0, 3, (50, 2)).astype(np.float32)
    slots, flat = np.arange(50), ObservationCodec(SPEC.observation).flatten(seen, 50)

    export(artefact, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    [exported] = session.run(["action"], {"observation": seen})
    loaded = np.array(list(map(TrainedPolicy(artefact).act, seen)))
    warming_up = untrained(SPEC, CONFIG.calf, random).act(slots, flat).actions
    exploring = trained(artefact, CONFIG.calf, random, samples=True).act(slots, flat).actions

    np.testing.assert_allclose(exported, loaded, atol=1e-4)
    for actions in (exported, loaded, warming_up, exploring):
        assert set(actions[:, 1]) == {0, 1}
        assert len(set(actions[:, 0])) > 2


def test_a_run_that_was_stored_with_unrounded_flags_goes_on():
    stored = SPEC.model_copy(update={"action": SPEC.action.model_copy(update={"flags": ()})})
    assert Spec(policies={"default": stored}).difference(contract.spec_of(CONFIG)) is None
