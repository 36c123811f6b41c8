"""A real actor, against a socket that answers in the order that a test needs."""

import subprocess
import sys

import zmq

from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.weights import weights_of
from rollcast.shared.protocol import wire

CONFIG = resolve({"env.id": "Pendulum-v1", "algo.name": "sac", "algo.hidden": [8]})


def published(spec, version):
    architecture = architecture_for(CONFIG.algo, spec.policies["default"])
    tensors = weights_of(PolicyNetwork(architecture))
    return {"default": Artefact(version=version, architecture=architecture, tensors=tensors)}


def versions_of_first_chunk(broker):
    """The credit has version 4, and comes only once the actor has fetched version 5."""
    spec = credit_id = None
    while True:
        route, *frames = broker.recv_multipart()
        request_id, request = wire.decode(frames)
        replies = {}
        match request:
            case wire.Hello():
                spec = request.spec
                replies[request_id] = wire.Welcome(
                    run_id="run", name="actor-0", ordinal=0, config=CONFIG.model_dump()
                )
            case wire.Heartbeat():
                replies[wire.UNASKED] = wire.Pulse(state="running", collecting=True)
            case wire.AskCredit():
                credit_id = request_id
            case wire.FetchPolicies(have={"default": 5}):
                replies[request_id] = wire.Policies(artefacts={})
                replies[credit_id] = wire.Credit(steps=1, artefacts=published(spec, 4))
            case wire.FetchPolicies():
                replies[request_id] = wire.Policies(artefacts=published(spec, 5))
            case wire.Push():
                return request.have
        for answered, reply in replies.items():
            broker.send_multipart([route, *wire.encode(reply, answered)])


def test_a_late_credit_does_not_take_an_actor_back_to_older_weights():
    with zmq.Context() as context, context.socket(zmq.ROUTER) as broker:
        broker.linger, broker.rcvtimeo = 0, 60_000
        endpoint = f"tcp://127.0.0.1:{broker.bind_to_random_port('tcp://127.0.0.1')}"
        command = [sys.executable, "-m", "rollcast", "actor", f"--broker={endpoint}"]
        with subprocess.Popen(command) as actor:
            try:
                assert versions_of_first_chunk(broker) == {"default": 5}
            finally:
                actor.terminate()
