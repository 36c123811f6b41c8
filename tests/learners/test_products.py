"""The choice of a library for a layer's matrix products."""

import pytest
import torch

from rollcast.learners import products


@pytest.fixture
def quickest(monkeypatch):
    """Uncached, and as on a processor where the libraries are tried."""
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    return products.quickest.__wrapped__


def test_whichever_wins_keeps_the_precision_of_float32_and_the_trial_draws_no_numbers(quickest):
    torch.manual_seed(0)
    inputs, weight, bias = torch.randn(256, 300), torch.randn(300, 200), torch.randn(200)
    random = torch.get_rng_state()

    outputs = quickest(256, 300, 200).activations(inputs, weight, bias)

    exact = (inputs.double() @ weight.double() + bias).relu()
    torch.testing.assert_close(outputs.double(), exact, rtol=0, atol=2e-4)
    assert torch.equal(torch.get_rng_state(), random)


def test_a_torch_without_the_operator_keeps_to_blas(quickest, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    assert quickest(256, 256, 256) is products.BLAS
