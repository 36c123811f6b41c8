"""Who holds each device, on a clock that the tests set."""

import random

import pytest

from rollcast.broker.scheduling.device_leases import OPENING_SECONDS, Leases
from rollcast.broker.server.membership import Member
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import DeviceStatus
from rollcast.shared.saved_frames import save_frame


class Fleet:
    """Members do at once as they are told, and the broker hears of it when they next ask."""

    def __init__(self, devices):
        self.leases = Leases(devices, now=0)
        self.held, self.borrowers, self.parked, self.taken = {}, [], set(), set()
        self.now = OPENING_SECONDS

    def join(self, role="actor"):
        hello = wire.Hello(role=role, session="s", host="h", pid=1)
        self.held[member := Member(b"", hello, role, 0, 0)] = []
        return member

    def kill(self, member):
        del self.held[member]
        self.leases.release(member)

    def ask(self, member):
        actors = [each for each in self.held if each.role == "actor"]
        held = [
            DeviceStatus(name=name, parked="why" if name in self.parked else None)
            for name in self.held[member]
        ]
        self.held[member] = self.leases.renew(
            member, held, actors, self.borrowers, self.now, self.taken
        )

    def settled(self):
        for member in 4 * list(self.held):
            self.ask(member)
        return ["".join(sorted(names)) for names in self.held.values()]


def test_devices_are_shared_evenly_as_actors_come_and_go():
    fleet = Fleet("abcde")
    first = fleet.join()
    assert fleet.settled() == ["abcde"]
    fleet.join()
    assert fleet.settled() == ["abc", "de"]
    fleet.kill(first)
    assert fleet.settled() == ["abcde"]


def test_an_evaluator_borrows_a_working_device_and_only_while_it_evaluates():
    fleet = Fleet("abc")
    fleet.join()
    evaluator = fleet.join("evaluator")
    assert fleet.settled() == ["abc", ""]
    fleet.borrowers.append(evaluator)
    assert fleet.settled() == ["ab", "c"]
    fleet.parked.add("c")
    assert fleet.settled() == ["ac", "b"]
    fleet.borrowers.clear()
    assert fleet.settled() == ["abc", ""]


def test_a_device_that_a_person_has_taken_over_stays_with_its_holder():
    fleet = Fleet("abcde")
    fleet.join()
    fleet.settled()
    fleet.taken.add("e")
    fleet.join()
    assert fleet.settled() == ["abe", "cd"]


@pytest.mark.parametrize("how", ["taken", "parked"])
@pytest.mark.parametrize("devices", ["ab", "abcd", "abcde"])
def test_taking_over_or_parking_a_device_moves_no_other(devices, how):
    for device in devices:
        fleet = Fleet(devices)
        fleet.join(), fleet.join()
        before = fleet.settled()
        getattr(fleet, how).add(device)
        is_uneven = how == "parked" and len(devices) % 2 and device in before[1]
        assert is_uneven or fleet.settled() == before


def test_a_new_broker_lets_holders_keep_their_devices_and_refuses_false_claims():
    fleet = Fleet("ab")
    fleet.now = 0
    newcomer, holder, thawed = fleet.join(), fleet.join(), fleet.join()
    fleet.held[holder], fleet.held[thawed] = ["a"], ["a", "z"]
    assert fleet.settled() == ["", "a", ""]
    fleet.now = OPENING_SECONDS
    fleet.ask(newcomer)
    assert fleet.held[newcomer] == ["b"]


def test_no_device_ever_has_two_holders_or_is_left_over():
    chance, fleet = random.Random(0), Fleet("abcdefgh")
    fleet.join()
    for _ in range(3_000):
        member, event = chance.choice(list(fleet.held)), chance.random()
        if event < 0.03:
            fleet.join()
        elif event < 0.06 and len(fleet.held) > 1:
            fleet.kill(member)
        elif event < 0.1:
            fleet.parked ^= {chance.choice("abcdefgh")}
        else:
            fleet.ask(member)
        held = [name for names in fleet.held.values() for name in names]
        assert len(held) == len(set(held))
    assert sorted("".join(fleet.settled())) == list("abcdefgh")


def test_saved_frames_are_bounded_and_misreadings_push_out_no_parked_screen(tmp_path):
    parked = save_frame(tmp_path, "127.0.0.1:5555", "parked", b"png")
    for number in range(60):
        save_frame(tmp_path, f"../{number}", "unreadable-distance", b"png")
    assert parked.exists()
    assert len(list(tmp_path.rglob("*.png"))) == 51
