"""What each panel answers, from real Prometheus, as runs at one address pause, end and die."""

import json
import re
import signal
import time

import pytest

from tests.grafana.prometheus import GRAFANA, Prometheus, filled, panels
from tests.lab import free_port, require_program, until

LONG = 1_000_000
OVERVIEW = json.loads((GRAFANA / "dashboards" / "overview.json").read_text())
LASTING = {"State", "Progress", "Best evaluation"}  # past a run's end


class Grafana:
    """The panels of one run."""

    def __init__(self, prometheus, run_id):
        self._prometheus, self._run_id = prometheus, run_id

    def answers(self, panel):
        return self._prometheus.answers(panel, self._run_id)

    def shows(self, title):
        return self.answers(next(each for each in panels() if each["title"] == title))

    def until(self, title, answers):
        until(lambda: self.shows(title) == pytest.approx(answers), f"{title} to show {answers}")

    def until_state(self, words):
        until(lambda: list(self.shows("State")) == [words], f"the state {words}")

    def filled_panels(self):
        return {panel["title"] for panel in panels() if self.answers(panel)}

    def had_data(self, start, end):
        queries = (each["expr"] for panel in panels() for each in panel["targets"])
        return any(self._prometheus.ever(filled(q, self._run_id), start, end) for q in queries)

    def annotations(self):
        [source] = OVERVIEW["annotations"]["list"]
        found = self._prometheus.now(filled(source["expr"], self._run_id))
        return {each["metric"]["kind"]: float(each["value"][1]) / 1000 for each in found}


def offered_runs(prometheus):
    """As Grafana makes the variable's options: a line for each series, through the pattern."""
    [variable] = OVERVIEW["templating"]["list"]
    query = filled(variable["query"], "").removeprefix("query_result")
    pattern = variable["regex"].strip("/").replace("(?<", "(?P<")
    labels = (each["metric"].items() for each in prometheus.now(query))
    lines = ("{" + ", ".join(f'{key}="{value}"' for key, value in own) + "} 1" for own in labels)
    return [re.search(pattern, line).group("value", "text") for line in lines]


def test_every_panel_follows_one_run_through_each_state_and_no_ending_raises_an_alert(lab):
    require_program("prometheus")
    address = f"127.0.0.1:{free_port()}"
    prometheus = Prometheus(lab, static=address)
    settings = {"eval.interval": 100, "env.kwargs.seconds": 0.005}

    def start(steps, actors=1):
        return lab.train("Counter", steps, settings, f"--http={address}", f"--actors={actors}")

    def until_down():
        until(lambda: prometheus.now("up == 0"), "a failed scrape")

    def has_alert():
        """Even one that is only pending, once the rules have seen the broker gone."""
        seen = time.time()
        until(lambda: prometheus.now(f"timestamp(up) > {seen + 2}"))
        return bool(prometheus.now("ALERTS"))

    began, train = time.time(), start(LONG, actors=0)
    first_id = lab.when(lambda status: status.members).run_id
    first = Grafana(prometheus, first_id)
    first.until_state("waiting for an actor")
    lab.call("scale", lab.run_dir, "--actors=1")
    first.until_state("running")
    until(lambda: {"Time left", "Bottleneck", "Best evaluation"} <= first.filled_panels())
    assert min(first.shows("Throughput").values()) > 0

    lab.call("pause", lab.run_dir)
    first.until_state("paused")
    first.until("Throughput", dict.fromkeys(first.shows("Throughput"), 0))
    status = lab.status()
    first.until("Progress", {"steps": status.env_steps / LONG})
    first.until("Best evaluation", {"default": 5})
    first.until("Actors", {"actors": 1})
    first.until("Episode length", {"default": 5})
    first.until("Replay size", {"default transitions": status.replay_size})
    first.until("Members", dict.fromkeys(["broker", "actor", "evaluator", "critic", "policy"], 1))
    first.until("Steps by actor", {"actor-0": 0})
    first.until("Inserts and samples", {"default transitions in": 0, "default batches out": 0})
    assert not {"Time left", "Bottleneck"} & first.filled_panels()
    [paused] = (each.time for each in status.events if each.kind == "paused")
    assert first.annotations()["paused"] == pytest.approx(paused, abs=0.01)

    train.send_signal(signal.SIGINT)
    train.wait()
    until_down()
    first.until_state("stopped")
    assert not has_alert()

    start(status.env_steps + 200).ends_with(0)
    until_down()
    first.until_state("finished")
    assert not has_alert()
    until(lambda: first.filled_panels() == LASTING, "only the results to be left")
    first.until("Progress", {"steps": 1})
    first.until("Best evaluation", {"default": 5})

    between, lab.run_dir = time.time(), lab.folder / "second"
    train = start(LONG)
    second_id = lab.when(lambda status: status.evaluation).run_id
    second = Grafana(prometheus, second_id)
    second.until_state("running")
    assert list(first.shows("State")) == ["finished"]
    assert first.filled_panels() == LASTING
    assert first.had_data(began, between)
    assert not second.had_data(began, between)
    assert offered_runs(prometheus) == [
        (second_id, f"second {second_id[:6]}"),
        (first_id, f"run {first_id[:6]}"),
    ]

    train.send_signal(signal.SIGSTOP)  # or it would start another
    lab.signal("broker")
    second.until_state("out of date")
    until(lambda: second.filled_panels() == {"State", "Alerts"}, "no figure to be left")
    assert list(second.shows("Alerts")) == ["RollcastBrokerDown, pending"]
    assert first.filled_panels() == LASTING
