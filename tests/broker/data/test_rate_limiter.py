import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollcast.broker.data.credit import LEASE_SECONDS, CreditQueue
from rollcast.broker.data.rate_limiter import RateLimiter


@pytest.mark.parametrize(
    ("ratio", "inserted", "sampled", "owed", "room"),
    [
        (1.0, 0, 0, 0, 100 + 80),  # the window is 2·(8 + 32) batches
        (1.0, 100, 0, 0, 80),  # the warm-up leaves no debt
        (1.0, 150, 16, 34, 46),
        (0.1, 130, 0, 3, 770),
        (4.0, 120, 0, 80, 0),
    ],
)
def test_what_is_owed_and_the_room_left(ratio, inserted, sampled, owed, room):
    limiter = RateLimiter(ratio, warmup=100, bundle=8, inserted=inserted, sampled=sampled)
    assert (limiter.owed, limiter.room) == (owed, pytest.approx(room))


def test_real_time_debt_is_skipped_down_to_the_window():
    limiter = RateLimiter(1.0, warmup=0, bundle=8, inserted=10_000)
    limiter.skip_owed(down_to=limiter.window)
    assert limiter.owed == 80


def test_a_new_ratio_applies_only_to_new_steps():
    limiter = RateLimiter(0.5, warmup=0, bundle=8, inserted=1_000, sampled=1_000)
    limiter.start_afresh()
    limiter.inserted += 10
    assert limiter.owed == 5


def test_credit_goes_round_in_turn():
    queue, order = CreditQueue(), []
    for actor in "abc":
        queue.enqueue(actor)
    for _ in range(6):
        [(actor, _)] = queue.grant(now=0, chunk=32, room=40, remaining=10_000)
        order.append(actor)
        queue.enqueue(actor)
    assert "".join(order) == "abcabc"


def test_holders_that_never_deliver_do_not_starve_the_learners():
    queue = CreditQueue()
    for actor in ("frozen", "healthy"):
        queue.enqueue(actor)
    terms = {"now": 0, "chunk": 32, "remaining": 10_000}
    assert list(queue.grant(**terms, room=40)) == [("frozen", 32)]
    assert list(queue.grant(**terms, room=math.inf)) == [("healthy", 32)]


def test_a_stuck_actor_cannot_sit_on_the_last_steps():
    queue = CreditQueue()
    for actor in ("stuck", "healthy"):
        queue.enqueue(actor)
    terms = {"chunk": 32, "room": 80, "remaining": 20}
    assert list(queue.grant(now=0, **terms)) == [("stuck", 20)]
    assert list(queue.grant(now=LEASE_SECONDS + 1, **terms)) == [("healthy", 20)]


@given(
    ratio=st.sampled_from([0.001, 0.1, 1 / 3, 1, 7.5, 100]),
    warmup=st.integers(0, 300),
    bundle=st.integers(1, 8),
    actors=st.integers(1, 40),
    steps=st.integers(1, 600),
    seed=st.integers(),
)
def test_any_schedule_ends_with_the_exact_steps_and_ratio(
    ratio, warmup, bundle, actors, steps, seed
):
    random = Random(seed)
    limiter, queue, holders = RateLimiter(ratio, warmup, bundle), CreditQueue(), {}
    for actor in range(actors):
        queue.enqueue(actor)
    while limiter.inserted < steps:
        holders.update(
            queue.grant(
                now=0,
                chunk=limiter.chunk,
                room=math.inf if limiter.owed < bundle else limiter.room,
                remaining=steps - limiter.inserted,
            )
        )
        moves = [*holders, *["learn"] * (limiter.owed >= bundle)]
        assert moves, "deadlock"
        if (move := random.choice(moves)) == "learn":
            limiter.sampled += bundle
        else:  # it delivers some of its credit, or dies and is replaced
            limiter.inserted += random.randint(0, holders.pop(move))
            queue.enqueue(move)
        assert limiter.owed <= limiter.window + actors * limiter.chunk * ratio
    assert limiter.inserted == steps
    assert limiter.sampled + limiter.owed == int(max(0, steps - warmup) * ratio + 1e-6)
