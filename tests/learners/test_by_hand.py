"""SAC's gradients as they are worked out by hand, against autograd's."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.learners import products, sac
from rollcast.learners.material import Batch, Material
from rollcast.learners.sac.by_hand import CriticByHand, PolicyByHand
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.scaling import Scale
from rollcast.shared.data.spec import STATE
from rollcast.shared.records import PARTS

ROWS, SEEN = 32, 5


@pytest.fixture(params=[products.Blas, products.OneDnn], autouse=True)
def library(request, monkeypatch):
    """Each in turn, whichever is the quicker here."""
    if request.param is products.OneDnn and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(products, "quickest", lambda *sizes: request.param())


def material(spec, is_weighted):
    def seen():
        return {name: torch.randn(ROWS, *leaf.shape) for name, leaf in spec.leaves.items()} | (
            {STATE: torch.randn(ROWS, *spec.state.shape)} if spec.state else {}
        )

    def batch(index):
        return Batch(
            index=index,
            o_t=seen(),
            a_t=torch.randn(ROWS, *spec.action.shape).tanh(),
            r_t=torch.randn(ROWS),
            o_tp1=seen(),
            discount_t=torch.rand(ROWS),
            importance=torch.rand(ROWS) if is_weighted else None,
        )

    scales = dict.fromkeys(
        ["observation", "state"], Scale(centre=np.ones(1), spread=np.full(1, 2.0))
    )
    return Material([batch(i) for i in range(3)], None, None, scales, 1.0, 1.0, is_holding=False)


@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize(
    ("hidden", "actions", "is_weighted", "settings"),
    [
        ([16, 16], 3, False, {}),
        ([8], 1, True, {"algo.max_grad_norm": 0.01}),
        ([24, 8, 12], 2, True, {"algo.log_std_bounds": [-0.1, 0.1]}),
        ([8, 1, 8], 2, False, {"algo.tune_temperature": False, "algo.temperature": 0.3}),
        ([16, 16], 2, False, {"algo.normalize_observations": True, "algo.global_state": True}),
    ],
)
def test_a_bundle_leaves_the_same_weights_moments_and_figures(
    name, hidden, actions, is_weighted, settings
):
    config = resolve({"algo.hidden": hidden}, settings)
    spec = describe(spaces.Box(-9, 9, (SEEN,)), spaces.Box(-1, 1, (actions,)))
    if config.algo.global_state:
        spec = spec.model_copy(update={"state": spec.leaves["observation"]})
    halves, lessons = [], []
    for device in ("cpu", "cuda"):  # which chooses the way, and moves nothing
        torch.manual_seed(0)
        half = sac.build_half(
            name, config.algo, architecture_for(config.algo, spec), torch.device(device)
        )
        lessons.append(half.learn(material(spec, is_weighted)))
        halves.append(half)

    assert [isinstance(half, CriticByHand | PolicyByHand) for half in halves] == [True, False]
    ours, theirs = lessons
    assert ours.verdicts() == theirs.verdicts() == [True] * 3
    torch.testing.assert_close(*(half.state_dict() for half in halves), rtol=1e-4, atol=1e-6)
    torch.testing.assert_close((ours.metrics, ours.errors), (theirs.metrics, theirs.errors))


@pytest.mark.parametrize(
    ("name", "field"), [("critic", "o_t"), ("critic", "o_tp1"), ("policy", "o_t")]
)
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_batch_that_is_not_finite_is_skipped(name, field, poison):
    config = resolve({"algo.hidden": [16, 16], "algo.normalize_observations": False})  # it clips
    spec = describe(spaces.Box(-9, 9, (SEEN,)), spaces.Box(-1, 1, (2,)))
    half = sac.build_half(
        name, config.algo, architecture_for(config.algo, spec), torch.device("cpu")
    )
    poisoned = material(spec, is_weighted=False)
    getattr(poisoned.batches[1], field)["observation"][0, 0] = poison

    assert half.learn(poisoned).verdicts() == [True, False, True]
    assert all(each.isfinite().all() for each in half.state_dict().values())
