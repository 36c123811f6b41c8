import json
import re
import shutil

import numpy as np

from rollcast.reporting.bands import _binned
from tests.lab import ROOT


def test_seeds_are_grouped_and_other_settings_are_told_apart(lab):
    for name, seed, gamma, score in (
        ("a", 0, 0.9, 1),
        ("b", 1, 0.9, 2),
        ("c", 2, 0.9, 9),
        ("d", 0, 0.5, 4),
    ):
        run = shutil.copytree(ROOT / "tests/fixtures/run-format-1", lab.folder / name)
        config, status = (
            json.loads((run / f"{each}.json").read_text()) for each in ("config", "status")
        )
        config["seed"], config["algo"]["gamma"], config["env"]["id"] = seed, gamma, "$\\x{$.py:make"
        status["recent_return"] = score
        (run / "config.json").write_text(json.dumps(config))
        (run / "status.json").write_text(json.dumps(status))
    (lab.folder / "d" / "evaluations.csv").unlink()

    output = lab.call("compare", *"abcda")
    rows = re.findall(r"(SAC gamma=\S+) +(\d) +420 +\S+ +(\d)", output)
    assert rows == [("SAC gamma=0.9", "3", "2"), ("SAC gamma=0.5", "1", "4")]
    assert (lab.folder / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert "e is not a run directory" in lab.call("compare", "a", "e", code=2)


def test_the_last_episode_is_averaged_like_any_other():
    _, means = _binned(np.arange(10_000.0), np.append(np.ones(9_999), 0))
    assert means[-1] > 0.9
