"""The quicker ways to compute a layer give what the plain one does."""

import pytest
import torch
from torch.testing import assert_close

from rollcast.shared.networks import arithmetic
from rollcast.shared.networks.arithmetic import (
    InputLinear,
    onednn_keeps_float32,
    onednn_products,
    prefers_onednn,
    use_bfloat16,
)
from rollcast.shared.networks.layers import MlpEnsemble, mlp

NETWORKS = pytest.mark.parametrize(
    "make", [lambda: mlp(5, (256, 256), 3), lambda: MlpEnsemble(2, 5, (256, 256), 3)]
)


def results(network, inputs):
    """Its outputs, and their gradients by the inputs and by each weight."""
    inputs = inputs.clone().requires_grad_()
    outputs = network(inputs)
    return outputs, *torch.autograd.grad(outputs.square().mean(), [inputs, *network.parameters()])


@NETWORKS
@pytest.mark.skipif(not onednn_keeps_float32(), reason="this processor would round to bfloat16")
def test_onednn_is_as_exact_as_float32(make):
    torch.manual_seed(0)
    network, inputs = make(), torch.randn(256, 5)
    with onednn_products():
        quick = results(network, inputs)
    assert_close(quick, results(network, inputs), rtol=1e-4, atol=1e-6)


def test_the_probe_tells_whether_onednn_would_round():
    torch.manual_seed(0)
    left, right = torch.randn(2, 256, 256)
    with onednn_products():
        error = (left @ right - left.double() @ right.double()).abs().max()
    assert onednn_keeps_float32() == (error < 1e-3)


def test_onednn_leaves_the_callers_precision_as_it_was():
    before = torch.backends.mkldnn.matmul.fp32_precision
    with pytest.raises(KeyboardInterrupt), onednn_products():
        raise KeyboardInterrupt
    assert torch.backends.mkldnn.matmul.fp32_precision == before != "bf16"


@pytest.mark.parametrize(
    ("maker", "width", "device", "is_exact", "is_preferred"),
    [
        ("AuthenticAMD", 256, "cpu", True, True),
        ("AuthenticAMD", 256, "cpu", False, False),
        ("AuthenticAMD", 256, "meta", True, False),
        ("AuthenticAMD", 64, "cpu", True, False),
        ("GenuineIntel", 256, "cpu", True, False),
    ],
)
def test_onednn_is_only_for_large_exact_products_on_amd(
    monkeypatch, maker, width, device, is_exact, is_preferred
):
    monkeypatch.setattr(arithmetic, "_cpu_info", lambda: {maker, "avx512f"})
    monkeypatch.setattr(arithmetic, "onednn_keeps_float32", lambda: is_exact)
    assert prefers_onednn(mlp(5, (width, width), 3), 256, torch.device(device)) == is_preferred


def test_an_input_layer_is_a_plain_one_on_a_long_batch():
    torch.manual_seed(0)
    plain, quick, inputs = torch.nn.Linear(4, 64), InputLinear(4, 64), torch.randn(4096, 4)
    quick.load_state_dict(plain.state_dict())
    assert_close(results(quick, inputs), results(plain, inputs))


@NETWORKS
def test_bfloat16_errs_by_a_few_percent_at_most_and_gives_float32(make):
    torch.manual_seed(0)
    network, inputs = make(), torch.randn(256, 5)
    exact = results(network, inputs)
    use_bfloat16(network)
    for quick, plain in zip(results(network, inputs), exact, strict=True):
        assert quick.dtype == torch.float32
        assert 0 < (quick - plain).norm() < 0.1 * plain.norm()


@NETWORKS
@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_a_nan_reaches_the_outputs_so_that_its_update_is_skipped(make, in_bfloat16):
    network = make()
    if in_bfloat16:
        use_bfloat16(network)
    with onednn_products():
        assert network(torch.full((256, 5), torch.nan)).isnan().all()
