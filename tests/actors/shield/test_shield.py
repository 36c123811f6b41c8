"""The shield's properties, with critics and policies that are plain functions."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollcast.actors.policies.base import Decision, Policy
from rollcast.actors.shield import rule
from rollcast.actors.shield.policy import Shield
from rollcast.actors.shield.rule import ShieldMode
from rollcast.emulators.adapters import gym_spaces
from rollcast.emulators.worlds import point_mass
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.telemetry.metrics import SHIELD_MODES

SPEC = gym_spaces.describe(*point_mass.spaces_of_one())
CODEC = ObservationCodec(SPEC.observation)
SEEDS = st.integers(0, 2**32)


def shield_with(seed=0, relaxes=True, **calf):
    own = {"nominal": "rollcast.baselines:PointMassPD"} | calf
    return Shield(CalfSettings(**own), SPEC, np.random.default_rng(seed), relaxes=relaxes)


def seen(states):
    return CODEC.flatten(states, len(states))


def pd(states):
    return np.clip(-states.astype(np.float32).sum(axis=1, keepdims=True), -5, 5)


class Hostile(Policy):
    """Away from the goal, as hard as it can."""

    calls = 0

    def act(self, slots, observations):
        self.calls += 1
        return Decision(np.where(observations["observation"][:, 1:] < 0, -5, 5).astype("f"))

    def reset(self, slots):
        pass


class RandomCritic:
    """Rugged, and like a ReLU network unbounded above."""

    calls = 0

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self._inner, self._outer = random.normal(size=(3, 16)), random.normal(size=16) / 4
        self._offset = random.uniform(-10, 0)

    def __call__(self, observations, actions):
        self.calls += 1
        inputs = np.column_stack([observations["observation"], actions]).astype(float)
        hidden = (inputs[:, :, None] * self._inner).sum(axis=1).clip(0)
        return (hidden * self._outer).sum(axis=1) + self._offset


def constant(value):
    return lambda observations, actions: np.full(len(actions), value)


def by_action(nominal, proposed):
    """The hostile policy's actions are ±5, and the PD's are smaller in these tests."""
    return lambda observations, actions: np.where(abs(actions[:, 0]) == 5, proposed, nominal)


@pytest.mark.parametrize(
    ("q", "certificate", "distance", "expected"),
    [
        (-4.75, -5, None, True),
        (-4.95, -5, None, False),  # too small a gain
        (0, -5, None, True),
        (0.01, -5, None, False),  # above the ceiling
        (-1, -5, 9.9, True),
        (-1, -5, 10.1, False),  # too good for so far away
        (-1, -5, 0.032, True),
        (-1, -5, 0.031, False),  # too bad for so near
        (math.nan, -5, None, False),
        (-1, math.nan, None, False),
        (-1, -5, math.nan, False),
    ],
)
def test_what_is_certified(q, certificate, distance, expected):
    q, certificate, distance = (
        x if x is None else np.array([x]) for x in (q, certificate, distance)
    )
    holds = rule.is_certified(CalfSettings(), q=q, certificate=certificate, distance=distance)
    assert holds.tolist() == [expected]


@settings(max_examples=25)
@given(SEEDS, st.integers(1, 12))
def test_a_batch_decides_as_its_environments_would_one_by_one(seed, count):
    random, distance = np.random.default_rng(seed), "rollcast.baselines:point_mass_distance"
    together, singly = (shield_with(seed, distance=distance) for _ in range(2))
    slots = np.arange(count)
    for shield in (together, singly):
        shield.guard(Hostile(), RandomCritic(seed))
        shield.reset(slots)
    for _ in range(20):
        states = seen(random.uniform(-2, 2, (count, 2)))
        batch = together.act(slots, states)
        for slot in slots:
            own = singly.act(slots[[slot]], states[[slot]])
            assert own.actions[0] == batch.actions[slot]
            assert all(own.extras[name][0] == batch.extras[name][slot] for name in batch.extras)
        if (ending := slots[random.random(count) < 0.2]).size:
            together.reset(ending)
            singly.reset(ending)


@settings(max_examples=25)
@given(SEEDS)
def test_a_certificate_never_falls_in_an_episode_however_often_the_critic_changes(seed):
    random, shield, slots = np.random.default_rng(seed), shield_with(seed), np.arange(8)
    agent, critics, last = Hostile(), [RandomCritic(seed)], np.full(8, -np.inf)
    shield.guard(agent, critics[0])
    shield.reset(slots)
    for step in range(60):
        critics.append(RandomCritic(seed + step + 1))
        shield.guard(agent, critics[-1])
        before = sum(each.calls for each in critics)
        extras = shield.act(slots, seen(random.uniform(-2, 2, (8, 2)))).extras
        assert sum(each.calls for each in critics) - before <= 2
        assert agent.calls == step + 1

        rises, is_certified = extras["certificate"] - last, extras["mode"] == ShieldMode.CERTIFIED
        assert (rises[is_certified] >= 0.1).all()
        assert (rises[~is_certified & np.isfinite(last)] == 0).all()
        last = extras["certificate"].copy()
        if (ending := slots[random.random(8) < 0.3]).size:
            shield.reset(ending)
            last[ending] = -np.inf
    assert sum(each.calls > 0 for each in critics) > 2


def steps_of_the_pd(state):
    for step in range(1, 10_000):
        state, _, is_there = point_mass.advance(state, pd(state))
        if is_there:
            return step
    raise AssertionError(f"the PD does not bring {state} home")


@settings(max_examples=40)
@given(SEEDS, st.booleans())
def test_a_hostile_policy_with_a_random_critic_reaches_the_goal_within_the_bound(seed, has_bounds):
    """After (q_max − q†₀)/ν̄ certified steps at most, and a few relaxed ones, the PD has it."""
    distance = "rollcast.baselines:point_mass_distance" if has_bounds else ""
    shield, critic, slot = shield_with(seed, distance=distance), RandomCritic(seed), np.arange(1)
    shield.guard(Hostile(), critic)
    shield.reset(slot)
    state = np.random.default_rng(seed).uniform(-2, 2, (1, 2))
    [first] = critic({"observation": state.astype("f")}, pd(state))
    modes, deadline, is_there = [], steps_of_the_pd(state), False
    while not is_there:
        assert len(modes) < deadline
        decision = shield.act(slot, seen(state))
        modes.append(decision.extras["mode"][0])
        state, _, is_there = point_mass.advance(state, decision.actions)
        if modes[-1] != ShieldMode.FALLBACK:
            deadline = len(modes) + steps_of_the_pd(state)
        assert modes.count(ShieldMode.CERTIFIED) <= max(0, -first) / 0.1


def test_a_critic_that_rises_for_ever_certifies_nothing_above_the_ceiling():
    values, shield, slot = iter(np.arange(-3.0, 100)), shield_with(relaxes=False), np.arange(1)
    shield.guard(Hostile(), lambda _, actions: np.array([next(values), -4])[: len(actions)])
    shield.reset(slot)
    modes = [shield.act(slot, seen(np.ones((1, 2)))).extras["mode"][0] for _ in range(50)]
    assert modes == [ShieldMode.CERTIFIED] * 4 + [ShieldMode.FALLBACK] * 46
    assert shield.conclude(0) == {
        "shield.certified": 0.08,
        "shield.relaxed": 0,
        "shield.fallback": 0.92,
    }


@pytest.mark.parametrize(("proposed", "action", "certificate"), [(-6, -2, -5), (-4, 5, -4)])
def test_the_first_action_must_beat_the_nominal_one(proposed, action, certificate):
    shield, slot = shield_with(relaxes=False), np.arange(1)
    shield.guard(Hostile(), by_action(nominal=-5, proposed=proposed))
    shield.reset(slot)
    decision = shield.act(slot, seen(np.ones((1, 2))))
    assert (decision.actions.item(), decision.extras["certificate"].item()) == (action, certificate)


def test_the_chance_to_relax_decays_and_starts_again_with_each_episode():
    shield, slots = shield_with(relax_decay=0.5), np.arange(4_000)
    shield.guard(Hostile(), constant(-5))
    for _ in range(2):
        shield.reset(slots)
        modes = [shield.act(slots, seen(np.ones((4_000, 2)))).extras["mode"] for _ in range(3)]
        assert np.mean(np.equal(modes, ShieldMode.RELAXED), axis=1) == pytest.approx(
            [0.5, 0.25, 0.125], abs=0.03
        )


def test_an_episode_that_began_without_a_critic_is_the_nominal_policys():
    shield, slots, states = shield_with(relax_probability=1), np.arange(2), seen(np.ones((2, 2)))
    shield.reset(slots)
    assert shield.act(slots, states).actions.tolist() == [[-2], [-2]]
    shield.guard(Hostile(), constant(-5))
    shield.reset(slots[1:])
    assert shield.act(slots, states).actions.tolist() == [[-2], [5]]


def test_a_third_critic_waits_until_the_oldest_has_no_episode():
    shield, slots, states = shield_with(), np.arange(3), seen(np.ones((3, 2)))
    for slot, value in enumerate((-1, -2, -3)):
        shield.guard(Hostile(), constant(value))
        shield.reset(slots[[slot]])
    assert shield.act(slots, states).extras["certificate"].tolist() == [-1, -2, -2]
    shield.conclude(0)  # and never begins again, as when a tab closes
    shield.reset(slots[2:])
    assert shield.act(slots[1:], states[1:]).extras["certificate"].tolist() == [-2, -3]


def test_metrics_name_the_modes_in_their_order():
    assert [mode.name.lower() for mode in ShieldMode] == list(SHIELD_MODES)
