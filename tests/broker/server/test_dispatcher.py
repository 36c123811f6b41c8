"""The order in which the broker answers, which no socket shows."""

import pytest

from rollcast.broker.server.dispatcher import Dispatcher
from rollcast.broker.server.router import Peer
from rollcast.shared.protocol import wire
from tests import samples
from tests.broker.bench import Bench

PPO = {"algo.name": "ppo", "algo.rollout_steps": 10}


def burst(bench, sizes, version=None):
    """For each actor's push, the credit that answers it, and the rows then in replay."""
    answers = []

    def send(route, message, request_id):
        if isinstance(message, wire.Credit):
            answers.append((message.steps, bench.run.store.rows()["default"]))
        return True

    dispatcher = Dispatcher(bench.run, send)
    for number, steps in enumerate(sizes):
        actor = bench.member("actor", str(number))
        actor.hello.spec = samples.SPEC
        rows = samples.stream(number, range(steps + 1), version=version)
        push = wire.Push(chunk=samples.chunk(1, rows), have={})
        dispatcher.receive(Peer(actor.route, None), wire.encode(push, 1), bench.now)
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
    bench.push(1, steps=2)
    before = bench.run.store.rows()["default"]
    assert [(own, rows - before) for own, rows in burst(bench, [steps] * 3)] == [answer] * 3
