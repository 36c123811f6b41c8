"""A flag is 0 or 1 wherever an action is made."""

import numpy as np
import onnxruntime
import torch

from rollcast.actors.policies.loading import trained, untrained
from rollcast.emulators.browser import spaces
from rollcast.offline.export import export
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import Spec
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.weights import weights_of
from rollcast.trained_policy import TrainedPolicy
from tests.emulators.browser.test_bridge import config_of
from tests.samples import scaled

CONFIG = config_of({"agents": {"default": 1}})
SPEC = spaces.spec_of(CONFIG).policies["default"]


def test_actors_load_policy_and_onnx_round_a_flag_and_no_range(tmp_path):
    torch.manual_seed(0)
    architecture, random = architecture_for(SacSettings(), SPEC), np.random.default_rng(0)
    network = scaled(PolicyNetwork(architecture))
    network.head.layers[-1].bias.data.zero_()
    artefact = Artefact(version=1, architecture=architecture, tensors=weights_of(network))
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
    assert Spec(policies={"default": stored}).difference(spaces.spec_of(CONFIG)) is None
