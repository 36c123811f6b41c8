"""The dashboards and the alerts, against real Prometheus."""

import re
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from ruamel.yaml import YAML

from rollcast.shared.telemetry.metrics import METRICS
from tests.grafana.prometheus import GRAFANA, Prometheus, filled, panels, shipped_config
from tests.lab import GAMES, ROOT, free_port, require_program, until

LONG = 1_000_000
RECORDING = """
from rollcast.learners.algorithms.ppo import Ppo

class Recording(Ppo):
    def update_targets(self):
        self.record(a_metric_of_its_own=1)
"""


def test_the_dashboards_are_what_their_code_generates(tmp_path):
    subprocess.run([sys.executable, "-m", "grafana", tmp_path], cwd=ROOT, check=True)
    generated, stored = (
        {path.name: path.read_text() for path in folder.iterdir()}
        for folder in (tmp_path, GRAFANA / "dashboards")
    )
    assert generated == stored, "run `make dashboards`"


def test_each_panel_has_a_unit_help_and_the_provisioned_source():
    [source] = YAML().load(GRAFANA / "provisioning/datasources/rollcast.yml")["datasources"]
    for panel in panels():
        assert panel["description"].endswith(".")
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == source["uid"]
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24


def test_a_number_is_asked_for_as_it_is_now_and_a_policys_panels_say_whose_they_are():
    for panel in panels():
        for target in panel["targets"]:
            assert target.get("instant", False) == (panel["type"] == "stat")
    by_title = {panel["title"]: panel for panel in panels()}
    assert by_title["Action histogram of $policy"]["repeat"] == "policy"
    assert all(
        "{{policy}}" in each["legendFormat"] for each in by_title["Skipped updates"]["targets"]
    )


def test_alerts_name_only_metrics_that_exist():
    named = set(re.findall(r"rollcast_\w+", (GRAFANA / "alerts.yml").read_text()))
    assert named <= {metric.series(name) for name, metric in METRICS.items()}


def test_promtool_passes_the_config_and_the_unit_tests_of_every_alert(tmp_path):
    subprocess.run(["promtool", "check", "config", shipped_config(tmp_path)], check=True)
    cases = Path(__file__).with_name("alert_cases.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    alerts = re.findall(r"alert: (\w+)", (GRAFANA / "alerts.yml").read_text())
    assert [name for name in alerts if f'alertname="{name}"' not in cases.read_text()] == []


def test_prometheus_sees_actors_come_and_go_and_has_data_for_every_panel(lab):
    require_program("prometheus")
    by_hand, launched = (f"127.0.0.1:{free_port()}" for _ in range(2))
    prometheus = Prometheus(lab, static=by_hand, discovered=launched)
    duel = {"eval.interval": 50, "self_play.interval": 50, "replay.prioritized": True}
    duel |= {"calf.nominal": f"{GAMES}:far_off", "calf.goal": f"{GAMES}:exact"}

    def actors(run):
        found = prometheus.now(f'rollcast_cpu_seconds_total{{instance="{run}", role="actor"}}')
        return {each["metric"]["member"] for each in found}

    def anywhere(query):
        return filled(query.replace('run_id="$run"', 'run_id!=""'), "").replace("[4s]", "[10s]")

    def queries_without_data():
        queries = {target["expr"] for panel in panels() for target in panel["targets"]}
        return {query for query in queries if not prometheus.ever(anywhere(query))}

    def served(run):
        with urllib.request.urlopen(f"http://{run}/metrics") as page:
            metrics = page.read()
        subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
        return set(re.findall(r"^rollcast_\w+", metrics.decode(), re.M))

    def lacks_an_actor(run):
        return prometheus.now(
            f'ALERTS{{instance="{run}", alertname="RollcastRoleDown", role="actor"}}'
        )

    (recording := lab.folder / "recording.py").write_text(RECORDING)
    ppo = {"algo.name": f"{recording}:Recording", "algo.rollout_steps": 32, "algo.batch_size": 32}
    device = {"env.id": "android", "android.profile": "hillclimb", "android.virtual": 1}
    ppo |= {"algo.epochs": 1, "replay.capacity": 5_000}
    lab.broker("Counter", LONG, device, f"--http={by_hand}", base=ppo)
    lab.member("learner", "both")
    lab.member("actor", "--evaluate")
    until(lambda: lacks_an_actor(by_hand))
    killed = lab.member("actor", "--name=killed")
    lab.member("actor", "--name=kept")
    until(lambda: actors(by_hand) == {"killed", "kept"})
    killed.kill()
    until(lambda: actors(by_hand) == {"kept"})
    assert not prometheus.now('{member="killed"}')
    until(
        lambda: prometheus.ever(
            "rollcast_policy_kl and on () rate(rollcast_stale_steps_total[10s])"
        )
    )
    names = served(by_hand)
    lab.call("stop", lab.run_dir)

    lab.run_dir = lab.folder / "with a warm-up"  # which alone measures random play
    dqn = {"algo.hidden": [16], "algo.warmup_steps": 1_000, "replay.capacity": 5_000}
    lab.train("CartPole-v1", LONG, dqn, f"--http={by_hand}", "--actors=1", base={})
    until(lambda: prometheus.now("rollcast_random_return and on () rollcast_epsilon"))
    names |= served(by_hand)
    lab.call("stop", lab.run_dir)

    lab.run_dir = lab.folder / "prioritised"
    stages = '--set=curriculum.stages=[{name="past", opponents.right="left@past"}]'
    lab.train(f"{GAMES}:DuelWithReasons", LONG, duel, stages, f"--http={launched}", "--actors=0")
    until(lambda: lacks_an_actor(launched))
    lab.call("scale", lab.run_dir, "--actors=2")
    until(lambda: actors(launched) == {"actor-0", "actor-1"})
    until(lambda: not queries_without_data(), "data for every query")
    every = {metric.series(name) for name, metric in METRICS.items()}
    until(lambda: names | served(launched) >= every, "every metric in the table")
