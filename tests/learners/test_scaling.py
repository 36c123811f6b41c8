"""From rows, through the broker's measurements and both parts, to what a policy does."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from rollcast.actors.shield.network_critic import NetworkCritic
from rollcast.broker.data.learner_feed import SOURCES
from rollcast.broker.replay.scaler import scaler_for
from rollcast.broker.storage.store import Store
from rollcast.emulators.adapters.gym_spaces import describe, leaf_of
from rollcast.learners.trainer import Trainer
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data import demonstrations
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.data.spaces import columns
from rollcast.shared.data.spec import Spec
from rollcast.shared.data.statistics import Measurements
from rollcast.shared.networks.encoders.building import build_encoder
from rollcast.shared.networks.policy import network_of
from rollcast.shared.networks.standardised import adopt_scales, scaling_layers
from rollcast.shared.networks.weights import as_tensors
from rollcast.shared.records import PEER
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.ledger import Appended
from rollcast.shared.telemetry.meter import Meter
from tests.samples import chunk

ACTION = spaces.Box(-1, 1, (1,))
SHIELD = {"calf.nominal": "rollcast.baselines:PointMassPD"}
SMALL = {"algo.hidden": [8], "algo.batch_size": 16, "algo.attention_width": 4}
SMALL |= {"replay.capacity": 1_000, "algo.bfloat16": False}  # whose rounding would hide a fault
PACE = {
    "flashsac": {"algo.warmup_steps": 0},
    "dqn": {"algo.warmup_steps": 0},
    "sac": {"algo.warmup_steps": 0},
    "td3": {"algo.warmup_steps": 0},
    "ppo": {"algo.rollout_steps": 32, "algo.epochs": 2, "algo.max_lag": 99},
}


@pytest.fixture(autouse=True)
def _one_thread():
    """As a learner has. More would spend their time waiting for each other on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def box(*shape, dtype=np.float64):
    return spaces.Box(-np.inf, np.inf, shape, dtype)


def rows_of(spec, observations, rewards=1.0, extras=()):
    """One truncated episode. A lone array is the whole observation."""
    named = observations if isinstance(observations, dict) else {"observation": observations}
    rows = np.zeros(len(next(iter(named.values()))), row_dtype(spec, extras))
    rows["step"], rows["end"][-1], rows["reward"][1:] = range(len(rows)), End.TRUNCATED, rewards
    rows["action"] = (np.arange(len(rows)) % 2).reshape(-1, *spec.action.shape)
    for name, values in named.items():
        rows["observation"][name] = values
    return rows


def features(space, episodes, probe, **settings):
    """What a network sees of `probe`, once those episodes have been measured."""
    spec = describe(space, ACTION)
    algo = resolve({"algo.name": "sac"}, {f"algo.{k}": v for k, v in settings.items()}).algo
    architecture = architecture_for(algo, spec)
    scaler, found = scaler_for(algo, spec), Measurements()
    for episode in episodes:
        scaler.measure(rows_of(spec, episode), found)
    torch.manual_seed(0)
    adopt_scales(encoder := build_encoder(architecture), scaler.scales(found))
    return encoder(as_tensors(columns(rows_of(spec, probe)["observation"]))).numpy(force=True)


class Learning:
    """A run's store, data source and trainers, with no process."""

    def __init__(self, spec, algo="sac", settings=None, initial=None):
        self.spec = spec
        self.config = config = resolve({"algo.name": algo}, SMALL, PACE[algo], settings or {})
        self.store = Store(config, Spec(policies={"default": spec}))
        self.source = SOURCES[config.algorithm.data](
            config, "default", self.store, Schedule(steps=config.steps)
        )
        self.meter, cpu = Meter(), torch.device("cpu")
        self.trainers = {
            part: Trainer("default", [part], config, spec, cpu, self.meter)
            for part in config.algorithm.parts
        }
        for trainer in self.trainers.values() if initial else ():
            trainer.start_from(initial)
        self.number, self.outcomes = 0, {}

    def learn(self, observations, rewards=1.0, batches=2):
        self.number += 1
        rows = rows_of(self.spec, observations, rewards, self.config.algorithm.extras)
        self.store.apply(Appended.of("actor", chunk(self.number, rows), 0, []))
        self.source.on_insert()
        self.bundle = self.source.draw(
            self.number, 1 if self.config.algo.name == "ppo" else batches
        )
        torch.manual_seed(self.number)
        for part, trainer in self.trainers.items():
            peer = self.outcomes.get(PEER[part])
            self.outcomes[part] = trainer.train(self.bundle, peer and peer.weights)[part]
        return self.outcomes[self.config.algorithm.parts[-1]].artefact

    def metric(self, name):
        return next(each.value for each in self.meter.samples() if each.name == name)


def outputs(artefact, observations):
    seen = columns(rows_of(artefact.architecture.spec, observations)["observation"])
    pi, _ = network_of(artefact)(as_tensors(seen))
    of_choices = {"categorical": "logits", "quantiles": "q"}.get(artefact.architecture.head)
    return (getattr(pi, of_choices) if of_choices else pi.mode()).numpy(force=True)


class Units:
    """Each array of a rich observation, under a random shift and scale of its own."""

    SPACE = spaces.Dict(
        vector=box(4),
        single=box(2, dtype=np.float32),
        image=box(36, 36, 3),
        crowd=box(5, 3),
        crowd_mask=spaces.MultiBinary(5),
    )

    def __init__(self, seed=None):
        random = np.random.default_rng(seed)
        sizes = {"vector": 4, "single": 2, "image": 3, "crowd": 3}
        self.maps, self.reward = dict.fromkeys(sizes, (1, 0)), 1
        for name, size in sizes.items() if seed is not None else ():
            scale = 10 ** random.uniform(-9, 9, size)
            offset = 10 ** random.uniform(0, 2 if name == "single" else 8, size)  # as digits allow
            self.maps[name] = scale, scale * offset * random.choice([-1, 1], size)
            self.reward = 10 ** random.uniform(-12, 12)

    def episode(self, number):
        random = np.random.default_rng(number)
        drawn = {name: random.normal(size=(33, *self.SPACE[name].shape)) for name in self.maps}
        # A reading that is constant, one that is so for a time, and a rare flag.
        drawn["vector"][:, :3] = 7
        drawn["vector"][:, 1] += (number > 1) * random.normal(size=33)
        drawn["vector"][5, 2] = 8
        seen = {name: drawn[name] * scale + shift for name, (scale, shift) in self.maps.items()}
        seen["crowd_mask"] = random.random((33, 5)) < 0.6
        seen["crowd"][~seen["crowd_mask"]] = 0
        rewards = self.reward * (number + 1) * random.normal(1, 1, 32)
        return {f"observation[{name!r}]": values for name, values in seen.items()}, rewards


@pytest.mark.parametrize("seed", range(25))
def test_networks_see_the_same_in_any_units(seed):
    seen, rewards = [], []
    for units in (Units(), Units(seed)):
        episodes = [units.episode(number)[0] for number in range(4)]
        seen.append(features(Units.SPACE, episodes, units.episode(9)[0]))
        spec = describe(Units.SPACE, ACTION)
        rows = rows_of(spec, *units.episode(0))
        scaler = scaler_for(resolve({"algo.name": ("sac", "flashsac")[seed % 2]}).algo, spec)
        scaler.measure(rows, found := Measurements())
        rewards.append(scaler.reward_scale(found) * rows["reward"])
    assert seen[0].std() > 0.3
    np.testing.assert_allclose(*seen, atol=1e-4)
    np.testing.assert_allclose(*rewards, atol=1e-5)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("algo", "action"),
    [
        *((algo, ACTION) for algo in ("flashsac", "sac", "td3", "ppo")),
        *((algo, spaces.Discrete(2)) for algo in ("dqn", "sac")),
    ],
)
def test_every_algorithm_learns_the_same_in_any_units(algo, action, seed):
    learnt, values = [], []
    for units in (Units(), Units(seed)):
        run = Learning(describe(Units.SPACE, action), algo)
        first, *_, last = (run.learn(*units.episode(number)) for number in range(4))
        learnt.append(outputs(last, probe := units.episode(9)[0]))
        assert abs(learnt[-1] - outputs(first, probe)).max() > 1e-3
        values.append(run.metric("realised_return" if algo == "ppo" else "q_target") / units.reward)
    np.testing.assert_allclose(*learnt, atol=2e-4)
    assert values[0] == pytest.approx(values[1], rel=1e-2)


@pytest.mark.parametrize(
    ("values", "normalize", "expected"),
    [([0, 1], True, [-1, 1]), ([0, 1], False, [0, 1]), ([3, 207], False, [3 / 255, 207 / 255])],
)
def test_bytes_are_scaled_by_what_they_hold(values, normalize, expected):
    shown = np.reshape(values, (2, 1))
    seen = features(
        spaces.Box(0, 255, (1,), np.uint8), [shown], shown, normalize_observations=normalize
    )
    assert seen[:, 0] == pytest.approx(expected)


def test_rare_codes_stay_distinct_and_small():
    grid = np.ones((5000, 1))
    grid[:2, 0] = 5, 8
    seen = features(spaces.Box(0, 255, (1,), np.uint8), [grid], [[1], [5], [8]])
    assert seen[:, 0] == pytest.approx([0, 20 / 7, 5], abs=0.01)


@pytest.mark.parametrize("shape", [(36, 40), (36, 40, 3), (3, 36, 40)])
def test_an_image_looks_the_same_as_bytes_as_floats_or_as_flags(shape):
    lit = np.random.default_rng(0).random((4, *shape)) < 0.5
    kinds = [(np.uint8, 255), (np.uint8, 1), (np.float32, 1), (np.float32, 255), (np.int64, 255)]
    seen = [
        features(spaces.Box(0, top, shape, dtype), [top * lit], top * lit) for dtype, top in kinds
    ]
    for each in seen:
        assert each.shape == (4, 64)
        np.testing.assert_allclose(each, seen[0], atol=1e-5)


def test_a_table_of_features_or_of_entities_is_no_image():
    crowd = spaces.Dict(x=spaces.Box(-1, 1, (40, 40)), x_mask=spaces.MultiBinary(40))
    tables = [
        box(40, 40),
        box(2, 60, 40),
        spaces.Box(-1, 1, (40, 40)),
        spaces.Box(0, 5, (40, 40), int),
    ]
    assert not any(describe(space, ACTION).images for space in (crowd, *tables))


@pytest.mark.parametrize("wild", [slice(1), slice(300, 301), slice(0, None, 200)])
@pytest.mark.parametrize("steady", [0, 300])
def test_glitches_and_sentinels_do_not_flatten_the_other_readings(wild, steady):
    usual = np.random.default_rng(0).normal(size=(20_000, 1))
    usual[:steady] = 0
    spoilt = usual.copy()
    spoilt[wild] = -9e9
    episodes = np.split(spoilt, 50)
    assert features(box(1), episodes, usual).std() > 0.3
    assert -15 < features(box(1), episodes, [[-9e9]]).item() < -10


def test_one_wild_pixel_does_not_darken_the_other_pictures():
    space, usual = spaces.Box(0, 1, (36, 36)), np.random.default_rng(0).random((60, 36, 36))
    spoilt = usual.copy()
    spoilt[0, 0, 0] = 1e4
    np.testing.assert_allclose(
        *(features(space, [each], usual) for each in (usual, spoilt)), atol=0.01
    )


def test_the_sample_is_even_whatever_the_period_of_the_readings():
    readings = np.arange(200_000) % 64 + np.linspace(0, 64, 200_000)
    seen = features(box(1), np.split(readings[:, None], 100), readings[::7, None])
    assert (seen.mean(), seen.std()) == pytest.approx((0, 1), abs=0.08)


def test_a_reading_that_was_constant_is_ignored_and_then_let_in_gradually():
    steady, moving, probe = np.full((900, 1), 3.0), np.resize([2.0, 4.0], (10, 1)), [[4.0]]
    seen = [features(box(1), [steady, *[moving] * n], probe).item() for n in (0, 1, 10, 30)]
    assert seen == pytest.approx([0, 5 * 5 / 91, 0.5 * 10**0.5, 2], abs=0.05)


@pytest.mark.parametrize("algo", [name for name in PACE if name != "dqn"])
def test_an_earlier_policy_keeps_its_scales_and_the_rest_are_measured(algo):
    random = np.random.default_rng(0)
    spec = describe(box(2), ACTION)
    earlier = Learning(spec, algo).learn(random.normal(size=(33, 2)) * [1, 0])

    spec = spec.model_copy(update={"state": leaf_of(box(1))})
    run = Learning(spec, algo, {"algo.global_state": True, "init.hold_steps": 0}, earlier)
    wider = random.normal(50, 9, size=(33, 2))
    later = run.learn({"observation": wider, "state": np.resize([4e6, 6e6], (33, 1))})
    had, has = (each.tensors["encoder.parts.0.std"] for each in (earlier, later))
    assert has.tolist() == [had[0], pytest.approx(wider[:, 1].std())]
    state = next(
        each for each in scaling_layers(run.trainers["critic"].algorithm) if each.name == "state"
    )
    assert state(torch.tensor([6e6])).item() == pytest.approx(1, abs=0.05)
    # The reading that has begun to move has next to no weight yet.
    low, high = (outputs(later, [[0.3, reading]]) for reading in (40, 60))
    assert abs(low - high).max() < 0.01


def test_values_keep_their_meaning_when_rewards_grow():
    frozen = {"algo.critic_lr": 1e-12, "algo.policy_lr": 1e-12, "algo.temperature_lr": 1e-12}
    run, seen = (
        Learning(describe(box(1), ACTION), "sac", SHIELD | frozen),
        np.resize([0, 1], (32, 1)),
    )
    values, prices = [], []
    for reward in (0.001, 1000.0):
        artefact = run.learn(seen, reward)
        values.append(NetworkCritic(artefact)({"observation": seen[:2]}, np.zeros((2, 1))))
        prices.append(run.metric("temperature") / artefact.reward_scale)
    assert artefact.reward_scale == pytest.approx(2**0.5 / 1000)
    np.testing.assert_allclose(*values, rtol=1e-4)
    assert prices == pytest.approx([0.001, 0.001], rel=1e-4)


def test_a_restarted_learner_knows_the_scale_of_its_snapshot():
    run, seen = Learning(describe(box(1), ACTION)), np.resize([0, 1], (32, 1))
    run.learn(seen, 0.5)
    successor = Learning(run.spec).trainers["policy"]
    snapshot = run.trainers["policy"].snapshot("policy")
    successor.restore({"policy": snapshot})
    run.learn(seen, 1000.0)
    assert snapshot.reward_scale == 2
    successor.train(run.bundle, None)
    ours, theirs = (
        each.algorithm.temperature.log_alpha.exp() for each in (successor, run.trainers["policy"])
    )
    assert ours.item() == pytest.approx(theirs.item(), rel=0.01)


def test_explicit_settings_win():
    seen = np.resize([0, 900], (32, 1))
    assert features(box(1), [seen], seen, normalize_observations=False).max() == 900
    run = Learning(describe(box(1), ACTION), "sac", {"algo.reward_scale": 3})
    assert run.learn(seen, 50.0).reward_scale == 3
    run = Learning(run.spec, "sac", {"algo.tune_temperature": False, "algo.temperature": 0.2})
    assert run.learn(seen, 50.0).reward_scale == pytest.approx(1 / 50)
    assert run.metric("temperature") == pytest.approx(0.2 / 50)


def test_demonstrations_count_towards_the_scales(tmp_path):
    spec = describe(box(1), ACTION)
    shown = rows_of(spec, np.full((33, 1), 10.0), 4e6)
    (tmp_path / "episode.npz").write_bytes(demonstrations.encode(shown, spec))
    run = Learning(spec, "sac", {"demos.path": str(tmp_path)})
    assert run.learn(np.zeros((33, 1)), 0.0).reward_scale == pytest.approx(2**0.5 / 4e6)
    assert run.bundle.scales["observation"].centre.tolist() == [5]


@pytest.mark.parametrize("action", [ACTION, spaces.Discrete(2)])
def test_under_a_shield_q_has_no_entropy_bonus(action):
    targets = []
    for settings in ({}, SHIELD):
        run = Learning(describe(box(1), action), "sac", settings | {"algo.temperature": 100})
        run.learn(np.resize([0, 1], (32, 1)), -1.0, batches=1)
        targets.append(run.metric("q_target"))
    assert targets[0] > 10
    assert targets[1] == pytest.approx(-1, abs=0.7)
