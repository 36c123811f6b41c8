"""Every panel's answer from real Prometheus, over samples whose right answers are known."""

import subprocess
import time
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from rollcast.shared.telemetry.metrics import METRICS
from tests.grafana.prometheus import Prometheus, boards
from tests.lab import free_port, require_program, until

CASES = YAML(typ="safe").load(Path(__file__).with_name("panel_cases.yml"))
SECONDS, PAUSE = 60, 10
SHARES = {"Missed deadlines", "Unreliable readings", "Slowest phases", "Steps by mode"}


def samples(run_id, scale, start):
    """In OpenMetrics. The run works for a minute, and then stands still."""
    for owner, series in CASES["series"].items():
        for selector, figure in series.items():
            name, _, labels = selector.removesuffix("}").partition("{")
            assert f"rollcast_{name}" in {each.series(key) for key, each in METRICS.items()}
            whose = [f'instance="here", run_id="{run_id}"', labels, owner * (owner != "run")]
            labels = ",".join(filter(None, whose)).replace(", ", ",")
            for second in range(SECONDS + PAUSE + 1):
                age = min(second, SECONDS) if name.endswith(("_total", "_bucket")) else 1
                yield f"rollcast_{name}{{{labels}}} {scale * figure * age} {start + second}\n"


def test_each_panel_gives_the_chosen_runs_figures_at_work_and_in_a_pause(lab):
    require_program("promtool")
    start, path = int(time.time()) - 4 * 3600, lab.folder / "samples.txt"
    lines = [*samples("chosen", 1, start), *samples("another", 7, start), "# EOF\n"]
    path.write_text("".join(lines))
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics"]
    subprocess.run([*backfill, path, lab.folder / "prometheus"], check=True)
    prometheus = Prometheus(lab, static=f"127.0.0.1:{free_port()}")
    until(lambda: prometheus.now("rollcast_planned_steps", at=start))

    for board, panels in boards().items():
        assert [panel["title"] for panel in panels] == list(CASES["panels"][board])
        for panel in panels:
            title = panel["title"]
            working, paused = (
                prometheus.answers(panel, "chosen", "left", at=start + SECONDS + later)
                for later in (0, PAUSE)
            )
            assert working == pytest.approx(CASES["panels"][board][title]), title
            if title in SHARES:
                assert paused == {}, title
            elif any("$__rate_interval" in each["expr"] for each in panel["targets"]):
                assert paused == dict.fromkeys(working, 0), title
            else:
                assert paused == pytest.approx(working), title
