import re

import pytest

from rollcast.broker.storage.space import forecast
from rollcast.broker.storage.store import Store
from rollcast.broker.storage.write_ahead_log import WriteAheadLog
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.rows import End
from rollcast.shared.errors import UserError
from rollcast.shared.storage.ledger import Appended
from rollcast.shared.storage.run_directory import RunDirectory
from tests.samples import SPEC, chunk, stream

LARGE_ROLLOUTS = {"algo.name": "ppo", "algo.rollout_steps": 16_384, "replay.capacity": 100_000}


@pytest.mark.parametrize(
    ("settings", "chunk_steps"),
    [
        ({"replay.capacity": 1_100, "algo.updates_per_step": 1}, 32),
        ({"replay.capacity": 1_100, "algo.updates_per_step": 1 / 32}, 1_024),
        ({"replay.capacity": 20_000, "algo.updates_per_step": 1 / 4}, 128),
        (LARGE_ROLLOUTS | {"actors.count": 2}, 4_096),
    ],
)
def test_the_forecast_covers_the_peak_of_the_log_less_what_it_holds(
    tmp_path, settings, chunk_steps
):
    config, directory = resolve({"steps": 10**9} | settings), RunDirectory(tmp_path)
    capacity = config.replay.capacity
    expected = forecast(directory, config, SPEC).rows(capacity)

    directory.replay.mkdir()
    store = Store.load(directory.replay, config, SPEC)
    write_ahead_log, held = WriteAheadLog(directory.replay, store), []
    for sequence in range(1, 2 * expected // chunk_steps):
        version = 1 if config.algorithm.extras else None
        rows = stream(sequence, range(chunk_steps + 1), End.TRUNCATED, version=version)
        write_ahead_log.record(Appended.of("actor", chunk(sequence, rows), 0.0, []))
        oldest = next(iter(store.segments.values()))
        held.append(store.rows()["default"] - oldest["default"])
    write_ahead_log.close()

    assert 0.8 * expected < max(held) <= expected
    assert forecast(directory, config, SPEC).rows(capacity) == expected - held[-1]


@pytest.mark.parametrize(("settings", "free"), [({}, 20_000_000), (LARGE_ROLLOUTS, 9_000_000)])
def test_the_capacity_that_a_refusal_suggests_is_the_largest_that_fits(tmp_path, settings, free):
    config = resolve({"steps": 10**9} | settings)
    found = forecast(RunDirectory(tmp_path), config, SPEC)
    with pytest.raises(UserError) as refusal:
        found.require_fit(config.replay.capacity, free)
    suggested = int(re.search(r"under ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert suggested < config.replay.capacity
    assert found.bytes(suggested) <= free < found.bytes(suggested + 1)


def test_no_capacity_is_suggested_if_none_fits(tmp_path):
    found = forecast(RunDirectory(tmp_path), resolve({}), SPEC)
    with pytest.raises(UserError, match=r"Free [\d,]+ more bytes \([\d.]+ MB\)\.$"):
        found.require_fit(1_000_000, free=1_000)
