"""The choice of a library for a layer's matrix products."""

import pytest
import torch

from rollcast.learners import products


@pytest.fixture
def trials(monkeypatch):
    """None so far, and as on a processor where the libraries are tried."""
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    products._winner.cache_clear()
    yield lambda: products._winner.cache_info().misses
    products._winner.cache_clear()


@pytest.mark.parametrize("kind", [products.Blas, products.OneDnn])
@pytest.mark.parametrize("is_turned", [False, True])
def test_each_library_keeps_the_precision_of_float32(kind, is_turned):
    if kind is products.OneDnn and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    torch.manual_seed(0)
    left, right, out = (
        torch.randn(columns, rows).T if is_turned else torch.randn(rows, columns)
        for rows, columns in [(256, 300), (300, 200), (256, 200)]
    )
    library, bias, exact = kind(), torch.randn(200), left.double() @ right.double()

    library.product_into(out, left, right)
    made = [out, library.product(left, right), library.activations(left, right, bias)]

    expected = [exact, exact, (exact + bias).relu()]
    torch.testing.assert_close(made, expected, rtol=0, atol=2e-4, check_dtype=False)


def test_large_layers_share_one_trial_which_draws_no_numbers(trials):
    random = torch.get_rng_state()
    assert products.quickest(256, 300, 400) is products.quickest(4096, 512, 256)
    assert trials() == 1
    assert torch.equal(torch.get_rng_state(), random)


def test_a_torch_without_the_operator_keeps_to_blas(trials, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    assert products.quickest(256, 256, 256) is products.BLAS
