"""With no GPU, torch's `meta` device shows whether an update keeps to its own device."""

import pytest
import torch
from gymnasium import spaces
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rollcast.learners.device import choose_device
from rollcast.shared.errors import UserError
from tests.learners.test_every_algorithm import BOX, DISCRETE, Subject

aten = torch.ops.aten
META = torch.device("meta")


class LikeAGpu(TorchDispatchMode):
    """Fails on a stray CPU tensor as CUDA would, and on float64 as mps would. Reads are faked."""

    def __init__(self):
        super().__init__()
        self.operations = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        if not any(each.is_meta for each in tensors):
            return operation(*args, **kwargs)
        if operation == aten._local_scalar_dense.default:
            return torch.zeros((), dtype=args[0].dtype).item()
        if operation == aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        if operation != aten.copy_.default:
            assert all(each.is_meta or not each.ndim for each in tensors), operation
        assert not any(each.is_meta and each.dtype == torch.float64 for each in tensors), operation
        self.operations.add(operation)
        return operation(*args, **kwargs)


@pytest.fixture(autouse=True)
def parameters_keep_their_identity():
    """As they do when a module moves to a GPU. By default, moving to `meta` makes new ones."""
    torch.__future__.set_swap_module_params_on_conversion(True)
    yield
    torch.__future__.set_swap_module_params_on_conversion(False)


def test_the_check_catches_a_stray_tensor():
    with LikeAGpu(), pytest.raises(AssertionError):
        torch.ones(2, device=META).mul_(torch.ones(2))


@pytest.mark.parametrize(
    ("algo", "action", "settings"),
    [
        ("flashsac", BOX, {}),
        ("flashsac", BOX, {"algo.attention_layers": 1}),
        ("dqn", DISCRETE, {}),
        ("dqn", DISCRETE, {"algo.cnn": "impala"}),
        ("dqn", DISCRETE, {"env.frame_stack": 2}),
        ("sac", BOX, {}),
        ("sac", DISCRETE, {}),
        ("td3", BOX, {}),
        ("ppo", BOX, {"algo.epochs": 1}),
        ("ppo", DISCRETE, {"algo.epochs": 1, "env.frame_stack": 2}),
        ("ppo", spaces.MultiDiscrete([2, 3]), {"algo.epochs": 1}),
        ("ppo", spaces.Tuple([BOX, DISCRETE]), {"algo.epochs": 1}),
    ],
    ids=str,
)
def test_every_update_keeps_to_its_device(algo, action, settings):
    with LikeAGpu() as mode:
        subject = Subject("both", algo, action, META, **settings)
        assert subject.train(1).updates
    assert aten._fused_adam_.default in mode.operations


@pytest.mark.parametrize(("device", "cause"), [("cuda:99", "GPU"), ("mps", "no Apple GPU")])
def test_a_device_that_is_not_here_is_refused(device, cause):
    if device == "mps" and torch.backends.mps.is_available():
        pytest.skip("there is one")
    with pytest.raises(UserError, match=cause):
        choose_device(device)


@pytest.mark.parametrize(
    ("seen", "action"),
    [(spaces.Box(-1, 1, (2,), "float64"), BOX), (BOX, spaces.Box(0, 5, (2,), "int8"))],
)
def test_what_needs_float64_is_refused_for_apples_gpu(seen, action):
    with pytest.raises(UserError, match="no float64"):
        Subject("both", "ppo", action, torch.device("mps"), seen=seen)
