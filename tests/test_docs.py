"""The docs say what the code does."""

import re
import sys

import pytest

from rollcast import read_replay
from rollcast.shared.protocol import wire
from rollcast.shared.storage.run_directory import RunDirectory
from scripts import doc_tables
from tests.lab import ROOT

REFERENCE = ROOT / "docs/reference"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "examples/README.md"])


@pytest.mark.parametrize("page", doc_tables.TABLES, ids=lambda page: page.stem)
def test_a_generated_table_is_current(page):
    assert page.read_text() == doc_tables.refreshed(page), "run `make docs`"


def first_cells(page):
    return " ".join(re.findall(r"^\|([^|]*)\|", (REFERENCE / page).read_text(), re.MULTILINE))


def test_every_recipe_has_a_row():
    named = set(re.findall(r"`([\w-]+)`", first_cells("config.md")))
    assert {path.stem for path in (ROOT / "rollcast/recipes").glob("*.toml")} <= named


def test_the_protocol_gives_every_message_with_its_fields():
    found = re.findall(r"`([A-Z]\w+)(?: \{([^}]*)\})?`", (REFERENCE / "protocol.md").read_text())
    documented = {(tag, frozenset(re.findall(r"\w+", fields))) for tag, fields in found}
    for kind in wire.Message.__subclasses__():
        fields = (own.serialization_alias or name for name, own in kind.model_fields.items())
        assert (kind.tag, frozenset(fields)) in documented


def test_the_protocols_minimal_actor_feeds_a_real_broker(lab):
    [program] = re.findall(
        r"```python\n(.*?)```", (REFERENCE / "protocol.md").read_text(), re.DOTALL
    )
    lab.broker("Counter", 1_000)
    lab.spawn(
        sys.executable, "-c", program, RunDirectory(lab.run_dir).live_broker().endpoint
    ).ends_with(0)
    replay = read_replay(lab.run_dir)
    assert replay["observation"].tolist() == [[0.5, 0.5]] * 96
    assert (replay["reward"] == -abs(replay["action"][:, 0])).all()
    assert not replay["discount"].any()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!http)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(link)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_source_files_that_a_page_names_exist(page):
    folders = "actors|broker|emulators|examples|learners|rollcast|shared|tests"
    named = re.findall(rf"`((?:{folders})/[\w/]+\.py)`", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []
