"""What is refused and what is repaired when a damaged run is opened, with no process."""

import gzip
import json
import re
import struct
import subprocess

import pytest

from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage import opening
from rollcast.broker.storage.tables import read_rows
from rollcast.shared.data.rows import Episode
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.wire import Scores
from rollcast.shared.storage import segments
from rollcast.shared.storage.run_directory import FORMAT, RunDirectory
from rollcast.shared.storage.selection import select
from tests import samples
from tests.broker.bench import Bench

SETTINGS = {"eval.interval": 50, "self_play.interval": 50, "replay.prioritized": True}


def play(bench, sequences):
    """Fifty steps for each, with an episode, a checkpoint, and an evaluation that is the best."""
    evaluator = bench.member("evaluator")
    for sequence in sequences:
        episode = Episode(
            policy="default", episode_return=-1 / sequence, length=50, ending="truncated"
        )
        chunk = samples.episode_chunk(sequence, 50, episodes=[episode])
        bench.run.append(bench.member("actor"), chunk, bench.now)
        bench.now += 60
        bench.learn_all()
        bench.run.evaluation_for(evaluator)
        bench.run.record_evaluation(evaluator, Scores(episodes=[episode]), bench.now)
    bench.run.write_ahead_log.record_tally()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Three lives of a broker, of 100 steps each."""
    two_sides = Spec(policies=samples.SPEC.policies, frozen={"red": samples.POLICY_SPEC})
    monkeypatch.setattr(samples, "SPEC", two_sides)
    (tmp_path / "my run").mkdir()
    bench = Bench(tmp_path / "my run", **SETTINGS)
    for first in (1, 3, 5):
        if first > 1:
            bench.restart(**SETTINGS)
        play(bench, [first, first + 1])
    return bench


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refusal(folder):
    before = files_of(folder)
    with pytest.raises(UserError) as caught:
        opening.examine(RunDirectory(folder))
    assert files_of(folder) == before
    return str(caught.value)


def follow(advice, which=0):
    subprocess.run(re.findall(r"`(.*?)`", advice)[which], shell=True, check=True)


def flip(path, at, bit):
    data = bytearray(path.read_bytes())
    data[at] ^= 1 << bit
    path.write_bytes(data)


@pytest.mark.parametrize("name", ["run.json", "config.json"])
def test_a_missing_file_is_named_and_comes_back_from_its_copy(bench, name):
    before = files_of(bench.folder)
    (bench.folder / name).unlink()
    message = refusal(bench.folder)
    assert f"{name} is missing" in message
    follow(message)
    assert files_of(bench.folder) == before


@pytest.mark.parametrize("name", ["run.json", "config.json"])
def test_no_flipped_bit_changes_the_runs_config_or_identity(bench, name):
    path = bench.folder / name
    for at in range(0, path.stat().st_size, 13):
        flip(path, at, at % 8)
        with pytest.raises(UserError, match=f"{name} is damaged: one bit has changed in line"):
            RunDirectory.existing(bench.folder)
        flip(path, at, at % 8)


def test_an_edit_of_the_config_holds_if_the_networks_can_bear_it(bench):
    directory, path = RunDirectory(bench.folder), bench.folder / "config.json"
    written = path.read_text()
    path.write_text(written.replace('"gamma": 0.99', '"gamma": 0.5'))
    assert directory.config_under({}).algo.gamma == 0.5

    table = json.loads(written)
    table["algo"]["hidden"] = [7]
    path.write_text(json.dumps(table))
    with pytest.raises(UserError, match=r"algo\.hidden cannot change"):
        directory.config_under({})

    path.write_text(written.replace('"gamma": 0.99', '"gamma": 0.98'))  # which is one bit
    message = refusal(bench.folder)
    assert '"gamma"' in message
    follow(message, -1)
    assert directory.config_under({}).algo.gamma == 0.98


@pytest.mark.parametrize("has_copy", [True, False])
def test_a_flipped_format_is_damage_and_a_later_one_is_refused_by_name(bench, has_copy):
    path, copy = bench.folder / "run.json", bench.folder / "run.json.gz"
    written = path.read_text()
    if not has_copy:
        copy.unlink()
    flipped = written.replace(f'"format": {FORMAT}', f'"format": {FORMAT ^ 4}')
    path.write_text(flipped)
    assert "is damaged" in refusal(bench.folder)
    copy.write_bytes(gzip.compress(flipped.encode()))
    assert "Upgrade rollcast" in refusal(bench.folder)


def test_a_flipped_bit_in_a_segments_header_costs_no_step(bench):
    last = segments.paths_in(bench.folder / "replay")[-1]
    for bit in range(8 * struct.calcsize("<8sI")):
        flip(last, *divmod(bit, 8))
        assert opening.examine(RunDirectory(bench.folder)).ledger.env_steps == 300
        flip(last, *divmod(bit, 8))


@pytest.mark.parametrize("bit", range(8))
def test_a_checkpoint_with_a_flipped_version_gives_way_and_is_kept(bench, bit):
    newest = RunDirectory(bench.folder).checkpoints.paths()[0]
    flip(newest, re.search(rb'"rollcast_format":"', newest.read_bytes()).end(), bit)
    damaged = newest.read_bytes()
    bench.restart(**SETTINGS)
    assert RunDirectory(bench.folder).checkpoints.latest().env_steps == 250
    play(bench, range(7, 12))
    assert damaged in files_of(bench.folder).values()


@pytest.mark.parametrize(("which", "steps", "rows"), [(0, 300, 200), (1, 300, 200), (2, 200, 200)])
def test_a_missing_segment_is_named_and_the_run_can_go_on_without_it(bench, which, steps, rows):
    path = segments.paths_in(bench.folder / "replay")[which]
    path.unlink()
    message = refusal(bench.folder)
    assert f"missing: {path.name}" in message
    follow(message)
    for _ in range(2):
        bench.restart(**SETTINGS)
        assert bench.run.ledger.env_steps == steps
        assert bench.run.store.buffers["default"].size == rows


def test_segments_that_were_trimmed_are_not_missed_and_a_damaged_one_is_kept(tmp_path):
    settings = {"replay.capacity": 1_000, "steps": 10_000}
    bench = Bench(tmp_path, **settings)
    bench.push(1, steps=500)
    [first] = segments.paths_in(tmp_path / "replay")
    flip(first, -1, 0)
    damaged = first.read_bytes()
    bench.restart(**settings)
    for sequence in range(2, 14):
        bench.push(sequence, steps=500)
    assert not first.exists()
    assert damaged in files_of(tmp_path).values()
    assert opening.examine(RunDirectory(tmp_path)).ledger.env_steps == 6_000


def test_where_the_log_loses_its_end_nothing_tells_of_the_lost_steps_and_all_is_kept(bench):
    directory = RunDirectory(bench.folder)
    learnt = select(directory, "latest").artefacts["default"].version
    flip(segments.paths_in(directory.replay)[-1], 30, 0)
    before = files_of(bench.folder)
    status = stored_status(directory)
    assert (status.env_steps, status.evaluation.env_steps) == (200, 200)
    assert status.best_evaluation is None
    assert files_of(bench.folder) == before

    bench.restart(**SETTINGS)
    assert set(before.values()) <= set(files_of(bench.folder).values())
    assert directory.past.steps() == [50, 100, 150, 200]
    assert not directory.checkpoints.best().policies
    latest = opening.examine(directory).checkpoint
    assert (latest.env_steps, latest.policies["default"].artefact.version) == (200, learnt)

    play(bench, [5, 6, 7])
    for table in (directory.episodes, directory.evaluations):
        steps = [int(row["env_steps"]) for row in read_rows(table)]
        assert steps == sorted(set(steps))
        assert steps[-1] == 350
    assert bench.updates == [336] * 2  # whole bundles, of the 340 that are owed


@pytest.mark.parametrize("cause", ["missing", "damaged"])
def test_lost_checkpoints_are_refused_until_the_user_asks_for_new_networks(bench, cause):
    directory = RunDirectory(bench.folder)
    for path in directory.checkpoints.paths():
        path.unlink() if cause == "missing" else path.write_bytes(b"")
    message = refusal(bench.folder)
    assert f"Every checkpoint in {directory.checkpoints.folder} is {cause}" in message
    with pytest.raises(UserError, match="Every checkpoint"):
        select(directory, "latest")
    follow(message)
    bench.restart(**SETTINGS)
    bench.learn_all()
    assert bench.updates == [2 * 288] * 2
    assert select(directory, "latest").artefacts
    assert not (directory.checkpoints.folder / "afresh").exists()


def test_a_broker_killed_before_its_first_checkpoint_has_lost_none(tmp_path):
    bench = Bench(tmp_path)
    bench.push(1, steps=100)
    for part in ("critic", "critic", "policy", "policy") * 3:
        bench.learn(part)
        bench.restart()
    assert bench.updates == [48, 48]


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda lines: [*lines, bytes(100_000)], [1, 2, 3, 4, 5, 6]),
        (lambda lines: [*lines[:2], lines[2][:9], bytes(70), *lines[3:]], [1, 4, 5, 6]),
        (lambda lines: [bytes(20), lines[0][20:], *lines[1:]], [1, 2, 3, 4, 5, 6]),
        (lambda lines: [lines[0], b'"' + lines[1], *lines[2:]], [2, 3, 4, 5, 6]),
        (lambda lines: [*lines[:6], lines[6].replace(b"-0.", b"-0/")], [1, 2, 3, 4, 5]),
    ],
    ids=["zeros at the end", "zeros between", "zeros in the header", "a quote", "no number"],
)
def test_a_damaged_table_keeps_its_whole_rows(bench, damage, kept):
    path = bench.folder / "episodes.csv"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(damaged := b"".join(damage(lines)))
    assert [int(row["env_steps"]) // 50 for row in read_rows(path)] == kept
    bench.restart(**SETTINGS)
    assert path.read_bytes() == b"".join(lines[number] for number in (0, *kept))
    assert damaged in files_of(bench.folder).values()


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: flip(path, -1, 0)])
def test_the_policy_that_a_run_starts_from_is_never_lost_in_silence(bench, damage):
    checkpoints = RunDirectory(bench.folder).checkpoints
    checkpoints.save_initial(bench.run.published())
    damage(checkpoints.folder / "initial.safetensors")
    follow(refusal(bench.folder))
    assert checkpoints.initial()
