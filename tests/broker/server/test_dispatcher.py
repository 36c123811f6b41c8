"""The order in which the broker answers, which no socket shows."""

import pytest

from rollcast.broker.server.dispatcher import Dispatcher
from rollcast.broker.server.router import Peer
from rollcast.shared.protocol import wire
from tests import samples
from tests.broker.bench import Bench

PPO = {"algo.name": "ppo", "algo.rollout_steps": 10}


def push(bench, dispatcher, number, steps, version=None):
    actor = bench.member("actor", str(number))
    actor.hello.spec = samples.SPEC
    rows = samples.stream(number, range(steps + 1), version=version)
    request = wire.Push(chunk=samples.chunk(1, rows), have={})
    dispatcher.receive(Peer(actor.route, None), wire.encode(request, 1), bench.now)


def burst(bench, sizes, version=None):
    """For each actor's push, the credit that answers it, and the rows then in replay."""
    answers = []

    def send(route, message, request_id):
        if isinstance(message, wire.Credit):
            answers.append((message.steps, bench.run.store.rows()["default"]))
        return True

    dispatcher = Dispatcher(bench.run, send)
    for number, steps in enumerate(sizes):
        push(bench, dispatcher, number, steps, version)
    dispatcher.finish_pushes(bench.now)
    return answers


@pytest.mark.parametrize(("steps", "answer"), [(10, (5, 0)), (17, (3, 0)), (20, (0, 21))])
def test_credit_for_a_rollout_goes_out_before_the_chunk_goes_in(tmp_path, steps, answer):
    bench = Bench(tmp_path, **PPO)
    bench.learn_all()
    assert burst(bench, [steps], version=1) == [answer]


@pytest.mark.parametrize(("steps", "answer"), [(5, (32, 0)), (100, (0, 303))])
def test_early_credit_keeps_the_replay_ratio(tmp_path, steps, answer):
    bench = Bench(tmp_path, **{"algo.name": "sac"})
    assert burst(bench, [steps] * 3) == [answer] * 3


def test_a_full_segment_is_rotated_after_the_burst(tmp_path):
    bench = Bench(tmp_path, **{"algo.name": "sac"})
    before = len(bench.run.store.segments)
    burst(bench, [200] * 8)
    assert len(bench.run.store.segments) == before + 1


def test_a_run_that_could_not_rotate_its_log_within_a_burst_still_ends_in_good_order(tmp_path):
    bench = Bench(tmp_path, **{"algo.name": "sac"})
    dispatcher = Dispatcher(bench.run, lambda *_: True)
    (bench.run.directory.replay / ".writing.log.tmp").mkdir()
    for number in range(8):
        push(bench, dispatcher, number, 200)
    with pytest.raises(OSError, match="writing"):
        push(bench, dispatcher, 8, 200)
    bench.run.fail("cannot write")
    dispatcher.finish_pushes(bench.now)
    bench.run.write_ahead_log.close()
    assert dispatcher.status().env_steps == 1_600
