import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.offline.export import export
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.scaling import Scale
from rollcast.shared.data.spaces import ObservationCodec, columns, name_of, plain_name_of, walk
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.networks.weights import as_tensors, weights_of
from rollcast.trained_policy import TrainedPolicy, load_policy
from tests import envs
from tests.lab import ROOT, USERS_CODE
from tests.samples import scaled

EVERYTHING = spaces.Dict(
    colour=spaces.Box(0, 255, (36, 40, 3), np.uint8),
    grey=spaces.Box(0, 255, (40, 36), np.uint8),
    speed=spaces.Box(-1, 1, (2,)),
    things=spaces.Box(-1, 1, (3, 2)),
    things_mask=spaces.Box(0, 1, (3,), bool),
)
SCREEN_AND_GRID = spaces.Dict(
    grid=spaces.Box(0, 1, (5, 5, 2), bool), screen=spaces.Box(0, 255, (52, 36), np.uint8)
)
CASES = {
    "flat": (envs.EverySpace.observation_space, envs.Copy.action_space, 1, {"algo.name": "td3"}),
    "composite": (
        EVERYTHING,
        envs.Choices.SPACES["MultiDiscrete"],
        2,
        {"algo.name": "ppo", "algo.attention_layers": 1},
    ),
    "dqn": (
        SCREEN_AND_GRID,
        envs.Choices.SPACES["Discrete"],
        1,
        {"algo.name": "dqn", "algo.cnn": "impala"},
    ),
    "flashsac, with an encoder of its own": (
        envs.Marked.observation_space,
        spaces.Box(0, 1, (2, 2), np.float64),
        1,
        {"algo.encoder": f"{USERS_CODE}:encoder"},
    ),
}


def require_no_newer_version_than_is_used(path):
    """onnxruntime 1.17 reads up to IR 9 and opset 20."""
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    [opset] = [each.version for each in model.opset_import]
    schemas = [onnx.defs.get_schema(node.op_type, opset) for node in model.graph.node]
    assert opset == max(schema.since_version for schema in schemas) <= 18
    assert model.ir_version <= 8
    assert b".py" not in path.read_bytes()


@pytest.mark.parametrize("case", CASES)
def test_onnxruntime_acts_as_load_policy_does(tmp_path, case):
    observation_space, action_space, frames, settings = CASES[case]
    spec = describe(observation_space, action_space).model_copy(update={"frames": frames})
    architecture = architecture_for(resolve({"algo.hidden": [16]}, settings).algo, spec)
    torch.manual_seed(0)
    observation_space.seed(1)
    network = scaled(PolicyNetwork(architecture), centre=0.25, spread=2.0)
    of_bytes = Scale(centre=np.full(1, 100.0), spread=np.full(1, 255.0))
    adopt_scales(network, dict.fromkeys(spec.images, of_bytes))
    network.head.layers[-1].reset_parameters()
    network.head.layers[-1].bias.data.zero_()
    if case == "dqn":  # or the many features that hardly change would settle every choice
        shown = [observation_space.sample() for _ in range(50)]
        batch = ObservationCodec(spec.observation).flatten
        flat = np.concatenate(list(map(batch, shown)))
        mean = network.eval().encoder(as_tensors(columns(flat))).mean(dim=0)
        first = network.head.layers[0]
        first.bias.data = -(first.weight @ mean).detach()
    artefact = Artefact(version=1, architecture=architecture, tensors=weights_of(network))
    export(artefact, tmp_path / "policy.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["policy.onnx"]
    require_no_newer_version_than_is_used(tmp_path / "policy.onnx")

    observation_space.seed(0)
    episode = [observation_space.sample() for _ in range(21)]
    policy = TrainedPolicy(artefact)
    expected = np.array([policy.act(observation) for observation in episode])[1:]
    flat = np.concatenate([ObservationCodec(spec.observation).flatten(each) for each in episode])
    inputs = {}
    for path, _ in walk(spec.observation):
        seen = flat[name_of(path)]
        is_stacked = name_of(path) in spec.stacked
        inputs[plain_name_of(path)] = (
            np.stack([seen[:-1], seen[1:]], 1) if is_stacked else seen[1:].copy()
        )
    [found] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["action"], inputs)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)
    assert len(np.unique(expected, axis=0)) > 1


def test_a_stored_run_with_a_normaliser_is_exported_by_the_command(lab):
    run_dir = ROOT / "tests" / "fixtures" / "run-format-1"
    assert "observation: float32 [batch, 3]" in lab.run("export", run_dir, "--onnx=out/p.onnx")
    observation, _ = gymnasium.make("Pendulum-v1").reset(seed=0)
    session = onnxruntime.InferenceSession(lab.folder / "out/p.onnx")
    [[action]] = session.run(None, {"observation": observation[None]})
    assert action == pytest.approx(load_policy(run_dir).act(observation), abs=1e-4)


def test_a_shielded_run_is_exported_only_if_its_bare_policy_is_asked_for(lab):
    command = ["export", ROOT / "tests/fixtures/run-format-2-shielded", "--onnx=out/p.onnx"]
    assert "Add --bare" in lab.call(*command, code=2)
    assert list(lab.folder.iterdir()) == []
    assert "shield is left out" in lab.call(*command, "--bare")
    assert "shield is left out" in onnx.load(lab.folder / "out/p.onnx").doc_string
