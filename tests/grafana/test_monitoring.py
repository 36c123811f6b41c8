"""The dashboards and the alerts, against real Prometheus."""

import json
import math
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from ruamel.yaml import YAML

from rollcast.shared.telemetry.metrics import METRICS
from tests.lab import GAMES, ROOT, free_port, require_program, until

GRAFANA = ROOT / "grafana"
LONG = 1_000_000
RECORDING = """
from rollcast.learners.algorithms.ppo import Ppo

class Recording(Ppo):
    def update_targets(self):
        self.record(a_metric_of_its_own=1)
"""


def panels():
    for path in sorted((GRAFANA / "dashboards").glob("*.json")):
        yield from (
            each for each in json.loads(path.read_text())["panels"] if each["type"] != "row"
        )


def shipped_config(folder):
    """Side by side, as compose mounts them."""
    require_program("promtool")
    shutil.copy(GRAFANA / "alerts.yml", folder)
    return Path(shutil.copy(ROOT / "deploy" / "prometheus.yml", folder))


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


def test_alerts_name_only_metrics_that_exist():
    named = set(re.findall(r"rollcast_\w+", (GRAFANA / "alerts.yml").read_text()))
    assert named <= {metric.series(name) for name, metric in METRICS.items()}


def test_promtool_passes_the_config_and_the_unit_tests_of_every_alert(tmp_path):
    subprocess.run(["promtool", "check", "config", shipped_config(tmp_path)], check=True)
    cases = Path(__file__).with_name("alert_cases.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    alerts = re.findall(r"alert: (\w+)", (GRAFANA / "alerts.yml").read_text())
    assert [name for name in alerts if f'alertname="{name}"' not in cases.read_text()] == []


class Prometheus:
    """With the shipped config, but quicker, and with a second broker found through /targets."""

    def __init__(self, lab, static, discovered):
        path = shipped_config(lab.folder)
        config = YAML().load(path)
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        [job] = config["scrape_configs"]
        job["static_configs"] = [{"targets": [static]}]
        job["http_sd_configs"] = [{"url": f"http://{discovered}/targets", "refresh_interval": "1s"}]
        YAML().dump(config, path)
        self._address, self._started = f"127.0.0.1:{free_port()}", time.time()
        lab.spawn("prometheus", f"--config.file={path}", f"--web.listen-address={self._address}")

    def now(self, query):
        return self._ask("query", query=query)

    def ever(self, query):
        found = self._ask("query_range", query=query, start=self._started, end=time.time(), step=1)
        return any(math.isfinite(float(value)) for each in found for _, value in each["values"])

    def _ask(self, route, **parameters):
        url = f"http://{self._address}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"
        try:
            with urllib.request.urlopen(url, timeout=30) as answer:
                return json.load(answer)["data"]["result"]
        except urllib.error.HTTPError as error:
            if error.code != 503:  # it is still starting
                raise
        except urllib.error.URLError:
            pass
        return []


def test_prometheus_sees_actors_come_and_go_and_has_data_for_every_panel(lab):
    require_program("prometheus")
    by_hand, launched = (f"127.0.0.1:{free_port()}" for _ in range(2))
    prometheus = Prometheus(lab, static=by_hand, discovered=launched)
    duel = {"eval.interval": 50, "self_play.interval": 50, "replay.prioritized": True}
    duel |= {"calf.nominal": f"{GAMES}:far_off", "calf.goal": f"{GAMES}:exact"}

    def actors(run):
        found = prometheus.now(f'rollcast_cpu_seconds_total{{instance="{run}", role="actor"}}')
        return {each["metric"]["member"] for each in found}

    def queries_without_data(*runs):
        queries = {target["expr"] for panel in panels() for target in panel["targets"]}
        return {
            query
            for query in queries
            if not any(
                prometheus.ever(query.replace("$run", run).replace("$__rate_interval", "10s"))
                for run in runs
            )
        }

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
    lab.train("Counter", LONG, {"algo.warmup_steps": 50_000}, f"--http={by_hand}", "--actors=1")
    until(lambda: prometheus.now("rollcast_random_return"))
    names |= served(by_hand)
    lab.call("stop", lab.run_dir)

    lab.run_dir = lab.folder / "prioritised"
    stages = '--set=curriculum.stages=[{name="past", opponents.right="left@past"}]'
    lab.train(f"{GAMES}:DuelWithReasons", LONG, duel, stages, f"--http={launched}", "--actors=0")
    until(lambda: lacks_an_actor(launched))
    lab.call("scale", lab.run_dir, "--actors=2")
    until(lambda: actors(launched) == {"actor-0", "actor-1"})
    until(lambda: not queries_without_data(by_hand, launched), "data for every query")
    every = {metric.series(name) for name, metric in METRICS.items()}
    until(lambda: names | served(launched) >= every, "every metric in the table")
