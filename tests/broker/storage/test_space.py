import pytest

from rollcast.broker.storage.space import most_rows
from rollcast.broker.storage.store import Store
from rollcast.broker.storage.write_ahead_log import WriteAheadLog
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.storage.ledger import Appended
from tests.samples import SPEC, episode_chunk


@pytest.mark.parametrize(
    ("capacity", "updates_per_step", "chunk_steps"),
    [(1_100, 1, 32), (1_100, 1 / 32, 1_024), (20_000, 1 / 4, 128)],
)
def test_the_disk_is_checked_for_the_most_that_the_log_holds(
    tmp_path, capacity, updates_per_step, chunk_steps
):
    config = resolve({"replay.capacity": capacity, "algo.updates_per_step": updates_per_step})
    store = Store.load(tmp_path, config, SPEC)
    write_ahead_log, held = WriteAheadLog(tmp_path, store), []
    for sequence in range(1, 40_000 // chunk_steps):
        write_ahead_log.record(Appended.of("actor", episode_chunk(sequence, chunk_steps), 0.0, []))
        oldest = next(iter(store.segments.values()))
        held.append(store.rows()["default"] - oldest["default"])
    write_ahead_log.close()

    expected = most_rows(config, row_dtype(SPEC.policies["default"]).itemsize)
    assert 0.8 * expected < max(held) <= expected
