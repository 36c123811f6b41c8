"""The quicker ways to compute a layer give what the plain one does."""

import copy

import pytest
import torch
from torch.testing import assert_close

from rollcast.shared.networks.arithmetic import use_bfloat16, use_onednn
from rollcast.shared.networks.layers import MlpEnsemble, mlp

NETWORKS = pytest.mark.parametrize(
    "make", [lambda: mlp(5, (256, 256), 3), lambda: MlpEnsemble(2, 5, (256, 256), 3)]
)


def results(network, inputs):
    """Its outputs, and their gradients by the inputs and by each weight."""
    inputs = inputs.clone().requires_grad_()
    outputs = network(inputs)
    return outputs, *torch.autograd.grad(outputs.square().mean(), [inputs, *network.parameters()])


def both_ways(make, speed_up):
    torch.manual_seed(0)
    plain, inputs = make(), torch.randn(256, 5)
    speed_up(quick := copy.deepcopy(plain))
    return zip(results(quick, inputs), results(plain, inputs), strict=True)


@NETWORKS
@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_onednn_is_as_exact_as_float32(make):
    for quick, plain in both_ways(make, use_onednn):
        assert_close(quick, plain, rtol=1e-4, atol=1e-6)


@NETWORKS
def test_bfloat16_errs_by_a_few_percent_at_most_and_gives_float32(make):
    for quick, plain in both_ways(make, use_bfloat16):
        assert quick.dtype == torch.float32
        assert 0 < (quick - plain).norm() < 0.1 * plain.norm()


@NETWORKS
@pytest.mark.parametrize("speed_up", [use_onednn, use_bfloat16])
def test_a_nan_reaches_the_outputs_so_that_its_update_is_skipped(make, speed_up):
    speed_up(network := make())
    assert network(torch.full((256, 5), torch.nan)).isnan().all()
