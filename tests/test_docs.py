"""The docs say what the code does."""

import re
import subprocess
import sys

import pytest

from rollcast import read_replay
from rollcast.shared.protocol import wire
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import ROOT

DOCS = ROOT / "docs"


@pytest.mark.parametrize("topic", ["commands", "config", "metrics"])
def test_a_generated_table_is_current(topic):
    table = subprocess.check_output([sys.executable, DOCS / f"{topic}_table.py"], text=True)
    assert table in (DOCS / f"{topic}.md").read_text()


def test_every_recipe_is_listed():
    named = set(re.findall(r"`([\w-]+)`", (DOCS / "config.md").read_text()))
    assert {path.stem for path in (ROOT / "rollcast/recipes").glob("*.toml")} <= named


def test_the_protocol_names_every_message():
    named = set(re.findall(r"`(\w+)[ `]", (DOCS / "protocol.md").read_text()))
    assert {kind.tag for kind in wire.Message.__subclasses__()} <= named


def test_the_protocols_minimal_actor_feeds_a_real_broker(lab):
    [program] = re.findall(r"```python\n(.*?)```", (DOCS / "protocol.md").read_text(), re.DOTALL)
    lab.broker("Counter", 1_000)
    lab.spawn(
        sys.executable, "-c", program, RunDirectory(lab.run_dir).live_broker().endpoint
    ).ends_with(0)
    replay = read_replay(lab.run_dir)
    assert replay["observation"].tolist() == [[0.5, 0.5]] * 96
    assert (replay["reward"] == -abs(replay["action"][:, 0])).all()
    assert not replay["discount"].any()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
