import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollcast.broker.replay import sizing
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.replay.samplers import Priorities, uniform_rows
from rollcast.broker.replay.sum_tree import SumTree
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.rows import End
from rollcast.shared.data.statistics import Moments
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from tests.samples import POLICY_SPEC, SPEC, stream


def filled(*pieces, capacity=100):
    buffer = ReplayBuffer(POLICY_SPEC, capacity)
    for rows in pieces:
        buffer.append(rows)
    return buffer


def contents(buffer, n_step=1):
    """(observation, reward, next observation, discount), with γ = 0.5."""
    built = buffer.transitions(buffer.all_transitions(), gamma=0.5, n_step=n_step)
    before, after = (
        map(tuple, each["observation"].tolist())
        for each in (built.observation, built.next_observation)
    )
    return list(zip(before, built.reward.tolist(), after, built.discount.tolist(), strict=True))


def test_three_step_returns_stop_at_a_truncation_and_bootstrap_from_it():
    buffer = filled(stream(1, range(3), End.TRUNCATED), stream(2, range(1)))
    assert contents(buffer, n_step=3) == [((1, 0), 1.5, (1, 2), 0.25), ((1, 1), 1, (1, 2), 0.5)]


def test_three_step_returns_have_no_discount_once_they_reach_a_termination():
    buffer = filled(stream(1, range(5), End.TERMINATED, rewards=[0, 1, 2, 4, 8]))
    assert contents(buffer, n_step=3) == [
        ((1, 0), 1 + 1 + 1, (1, 3), 0.125),
        ((1, 1), 2 + 2 + 2, (1, 4), 0),
        ((1, 2), 4 + 4, (1, 4), 0),
        ((1, 3), 8, (1, 4), 0),
    ]


def test_a_gap_ends_a_stream_as_a_truncation():
    buffer = filled(stream(1, [0, 1]))
    assert buffer.append(stream(1, [5, 6])) == 1
    assert contents(buffer, n_step=3) == [((1, 0), 1, (1, 1), 0.5), ((1, 5), 1, (1, 6), 0.5)]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 0, 0, 1, 2])), max_size=20)),
    st.integers(2, 30) | st.just(255),
    st.integers(1, 4),
)
def test_interleaved_streams_in_a_ring_match_a_plain_list(chunks, capacity, n_step):
    buffer, everything = ReplayBuffer(POLICY_SPEC, capacity), []
    slots = {slot: (slot, 0) for slot in range(4)}
    for events in filter(None, chunks):
        rows = []
        for slot, end in events:
            number, step = slots[slot]
            end = end if step else 0
            rows.append(stream(number, [step], end))
            everything.append(((number, step), end))
            slots[slot] = (number + 4, 0) if end else (number, step + 1)
        buffer.append(np.concatenate(rows))

    held, expected = dict(everything[-capacity:]), []
    for number, step in held:
        if (number, step - 1) in held:
            window = [later for later in range(step, step + n_step) if (number, later) in held]
            last = (number, window[-1])
            discount = 0 if held[last] == End.TERMINATED else 0.5 ** len(window)
            expected.append(((number, step - 1), 2 - 2 * 0.5 ** len(window), last, discount))
    assert contents(buffer, n_step) == expected
    assert buffer.size == len(expected)


@pytest.mark.parametrize("abandoned", [0, 90])
def test_uniform_sampling_is_even_over_transitions_only(abandoned):
    buffer = filled(stream(1, range(5)), *(stream(2 + n, [0]) for n in range(abandoned)))
    rows = uniform_rows(buffer, (4, 5_000), np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(rows.ravel()) / rows.size, [0] + [0.25] * 4, atol=0.01)


def test_the_sum_tree_finds_what_a_running_sum_would():
    tree = SumTree(2_000)
    tree.set(np.array([3, 40, 1_999]), np.array([1.0, 2.0, 0.5]))
    assert tree.total == 3.5
    masses = np.array([0, 0.99, 1, 2.99, 3, 3.5, 99])
    assert tree.find(masses).tolist() == [3, 3, 40, 40, 1_999, 1_999, 1_999]


def test_a_million_updates_leave_no_drift_and_no_empty_slot_to_find():
    random, tree, plain = np.random.default_rng(0), SumTree(5_000), np.zeros(5_000)
    for _ in range(1_000):
        places = random.choice(5_000, 1_000, replace=False)
        plain[places] = 10 ** random.uniform(-9, 9, 1_000) * random.integers(2, size=1_000)
        tree.set(places, plain[places])
    masses = np.append(random.uniform(0, tree.total, 10_000), [0, tree.total])
    assert plain[tree.find(masses)].all()
    assert tree.total == pytest.approx(plain.sum(), rel=1e-13)
    tree.set(np.arange(5_000), 0)
    assert tree.total == 0


def shares(priorities, beta=1.0):
    rows, importance = priorities.sample((1, 40_000), beta, np.random.default_rng(0))
    found, first, counts = np.unique(rows, return_index=True, return_counts=True)
    return dict(zip(found.tolist(), counts / rows.size, strict=True)), importance[0, first]


def test_the_priority_exponent_is_applied_once():
    buffer = filled(stream(1, range(4)))
    priorities = Priorities(buffer, alpha=0.5)
    shares(priorities)
    priorities.update(np.array([1, 2, 3]), np.array([1.0, 4.0, 25.0]))
    found, importance = shares(priorities, beta=0.5)
    assert found == pytest.approx({1: 1 / 8, 2: 2 / 8, 3: 5 / 8}, abs=0.01)
    np.testing.assert_allclose(importance, [1, 2**-0.5, 5**-0.5], rtol=1e-5)

    buffer.append(stream(1, [4]))
    assert shares(priorities)[0][4] == pytest.approx(5 / 13, abs=0.01)


def test_a_late_priority_for_an_overwritten_row_is_ignored():
    buffer = filled(stream(1, range(4)), capacity=4)
    priorities = Priorities(buffer, alpha=1)
    shares(priorities)
    buffer.append(stream(1, [4, 5]))
    shares(priorities)
    priorities.update(np.array([1]), np.array([1e6]))
    assert shares(priorities)[0] == pytest.approx({3: 1 / 3, 4: 1 / 3, 5: 1 / 3}, abs=0.01)


def test_stored_priorities_come_back_to_the_same_rows_in_a_buffer_of_another_size():
    priorities = Priorities(filled(stream(1, range(6)), capacity=4), alpha=1)
    shares(priorities)
    priorities.update(np.array([3, 4, 5]), np.array([1.0, 2.0, 3.0]))
    restored = Priorities(filled(stream(1, range(7)), capacity=4 + 1), alpha=1)
    restored.restore(priorities.stored())
    assert shares(restored)[0] == pytest.approx({3: 1 / 9, 4: 2 / 9, 5: 3 / 9, 6: 3 / 9}, abs=0.01)


def test_running_moments_equal_those_of_all_the_values():
    values = np.random.default_rng(0).normal(1e6, 0.1, (100, 6))
    found = None
    for part in np.split(values, [1, 7, 60]):
        found = Moments.of(part).after(found)
    np.testing.assert_allclose(found.mean, values.mean(axis=0).ravel())
    np.testing.assert_allclose(found.variance, values.var(axis=0).ravel(), rtol=1e-6)


def test_a_replay_larger_than_memory_is_refused_with_the_bytes_needed(tmp_path):
    with pytest.raises(UserError, match=r"replay\.capacity.* 37,000,000,000,000 bytes of memory"):
        sizing.require_room(resolve({"replay.capacity": 1e12}), SPEC, RunDirectory(tmp_path))


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/a/b/memory.limit_in_bytes")],
)
def test_the_limit_of_any_enclosing_cgroup_counts(tmp_path, line, file):
    (tmp_path / "cgroup").write_text(f"{line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("4096\n")
    assert min(sizing.memory_limits(tmp_path / "cgroup", tmp_path)) == 4096
