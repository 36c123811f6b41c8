import csv
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from rollcast.broker.storage.store import Store
from rollcast.broker.storage.tables import CsvTable
from rollcast.broker.storage.write_ahead_log import WriteAheadLog
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.errors import UserError
from rollcast.shared.storage import segments
from rollcast.shared.storage.checkpoints import Checkpoint, Checkpoints, PolicyCheckpoint
from rollcast.shared.storage.ledger import Appended
from rollcast.shared.storage.log_end import read_ledger
from rollcast.shared.storage.run_directory import RunDirectory
from tests.samples import ARCHITECTURE, SPEC, episode_chunk

CONFIG = resolve({"replay.capacity": 2_000, "algo.normalize_observations": True})


def write(folder, sequences, steps=10):
    """As one life of a broker would. Returns its store, and the log's size after each chunk."""
    store = Store.load(folder, CONFIG, SPEC)
    write_ahead_log, sizes = WriteAheadLog(folder, store), []
    for sequence in sequences:
        write_ahead_log.record(Appended.of("actor", episode_chunk(sequence, steps), 0.0, []))
        sizes.append(segments.paths_in(folder)[-1].stat().st_size)
    write_ahead_log.close()
    return store, sizes


def observations(store):
    buffer = store.buffers["default"]
    built = buffer.transitions(buffer.all_transitions(), gamma=1, n_step=1)
    return [tuple(row) for row in built.next_observation["observation"].astype(int).tolist()]


def expected(sequences):
    return [(sequence, step) for sequence in sequences for step in range(1, 11)]


def test_chunks_that_are_inserted_together_leave_what_a_replay_of_the_log_does(tmp_path):
    store = Store.load(tmp_path, CONFIG, SPEC)
    write_ahead_log = WriteAheadLog(tmp_path, store)
    for sequence in range(1, 301):  # round the ring, and over several segments
        corrections = {"default": np.array([3], np.uint32)}
        chunk = episode_chunk(sequence, corrections=corrections)
        write_ahead_log.enter(Appended.of("actor", chunk, 0.0, []))
        if sequence % 50 == 0:
            write_ahead_log.insert_pending()
    write_ahead_log.close()

    replayed = Store.load(tmp_path, CONFIG, SPEC)
    assert observations(store) == observations(replayed)
    assert observations(store)[-1_000:] == expected(range(201, 301))
    for each in (store, replayed):
        assert each.buffers["default"].corrections()[-2:].tolist() == [298 * 11 + 3, 299 * 11 + 3]
    ours, theirs = (each.ledger.counts("default").samples for each in (store, replayed))
    np.testing.assert_array_equal(ours["observation"].values, theirs["observation"].values)


def test_trimming_keeps_what_the_buffer_holds_and_every_count(tmp_path):
    store, _ = write(tmp_path, range(1, 201), steps=99)
    assert len(segments.paths_in(tmp_path)) <= 4  # of the twenty that were written
    loaded = Store.load(tmp_path, CONFIG, SPEC)
    assert observations(loaded) == observations(store)
    for ledger in (loaded.ledger, read_ledger(tmp_path)):
        assert ledger.env_steps == 19_800
        assert ledger.has("actor", 200)
        assert not ledger.has("actor", 201)
    counts = loaded.ledger.policies["default"]
    seen, sample = counts.ranges["observation"], counts.samples["observation"]
    assert (seen.count, *seen.low, *seen.high, sample.count) == (20_000, 1, 0, 200, 99, 20_000)
    assert sample.values.mean(axis=0) == pytest.approx([100.5, 49.5], rel=0.05)


@settings(max_examples=150)
@given(st.data())
def test_a_log_damaged_anywhere_gives_exactly_the_chunks_before_that_and_goes_on(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _, sizes = write(folder, range(1, 5))
        [path] = segments.paths_in(folder)
        content = bytearray(path.read_bytes())
        at = data.draw(st.integers(12, len(content) - 1))
        if data.draw(st.booleans()):
            content[at] ^= data.draw(st.integers(1, 255))
        else:
            content[at:] = bytes(data.draw(st.sampled_from([0, 0, 4096])))
        is_same = [content[:size] == path.read_bytes()[:size] for size in sizes]
        path.write_bytes(content)

        write(folder, [9])
        assert observations(Store.load(folder, CONFIG, SPEC)) == expected(
            [*range(1, sum(is_same) + 1), 9]
        )


@given(st.binary(max_size=200), st.booleans())
def test_noise_is_never_taken_for_a_log(noise, with_header):
    with tempfile.TemporaryDirectory() as name:
        header = struct.pack("<8sI", b"rollcast", 1) if with_header else b"garbage!"
        Path(name, f"{1:012}.log").write_bytes(header + noise)
        assert Store.load(Path(name), CONFIG, SPEC).ledger.env_steps == 0


def test_damage_in_an_early_segment_costs_only_the_rest_of_that_segment(tmp_path, caplog):
    _, sizes = write(tmp_path, [1, 2, 3])
    write(tmp_path, [4])
    first = segments.paths_in(tmp_path)[0]
    first.write_bytes(first.read_bytes()[: sizes[0] + 20])
    store = Store.load(tmp_path, CONFIG, SPEC)
    assert observations(store) == expected([1, 4])
    assert store.ledger.env_steps == 40
    assert f"{first} is damaged" in caplog.text


def checkpoint(bundle):
    tensors = {"w": np.full((2, 2), bundle, np.float32), "scalar": np.array(1.5)}
    artefact = Artefact(version=bundle, architecture=ARCHITECTURE, tensors=tensors)
    policy = PolicyCheckpoint(bundle=bundle, progress={}, artefact=artefact, snapshots={})
    return Checkpoint(env_steps=0, policies={"default": policy})


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[:-1] + b"\x01"]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, caplog, damage):
    checkpoints = Checkpoints(tmp_path)
    for bundle in (8, 9, 10):
        checkpoints.save(checkpoint(bundle), keep=2)
    newest, older = checkpoints.paths()
    newest.write_bytes(damage(newest.read_bytes()))
    np.testing.assert_equal(checkpoints.latest().model_dump(), checkpoint(9).model_dump())
    assert f"{newest} is damaged" in caplog.text

    older.write_bytes(b"")
    with pytest.raises(UserError, match="Every checkpoint"):
        checkpoints.latest()


def test_each_format_from_a_later_release_is_refused_by_name(tmp_path):
    (tmp_path / f"{1:012}.log").write_bytes(struct.pack("<8sI", b"rollcast", 99))
    safetensors.numpy.save_file({}, tmp_path / f"{1:012}.safetensors", {"rollcast_format": "99"})
    (tmp_path / "run.json").write_text('{"format": 99}')
    for name, read in (
        ("log", lambda: read_ledger(tmp_path)),
        ("safetensors", Checkpoints(tmp_path).latest),
        ("json", RunDirectory(tmp_path).identity),
    ):
        with pytest.raises(UserError, match=rf"\.{name} has format version 99"):
            read()


def test_a_table_grows_columns_survives_a_torn_row_and_keeps_text_as_text(tmp_path):
    path = tmp_path / "table.csv"
    CsvTable(path, ["name"]).append([{"name": '=HYPERLINK("x"),é'}])
    with path.open("a") as file:
        file.write("half a ro")
    CsvTable(path, ["name"]).append([{"name": "b", "score": -1.5}])
    with path.open(encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert rows == [["name", "score"], ['\'=HYPERLINK("x"),é', ""], ["b", "-1.5"]]


def test_a_folder_of_other_things_is_not_overwritten(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UserError, match="would overwrite"), RunDirectory(tmp_path).locked():
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["config.json"]
