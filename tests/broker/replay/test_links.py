"""Rows are linked alike, however they are cut into chunks."""

import numpy as np
import pytest

from rollcast.broker.replay.links import Links
from rollcast.shared.data.rows import row_dtype
from tests.samples import POLICY_SPEC


@pytest.mark.parametrize("seed", range(20))
def test_each_row_reaches_back_to_its_streams_previous_step_unless_that_ended_or_is_lost(seed):
    random = np.random.default_rng(seed)
    rows, expected, latest = np.zeros(1_000, row_dtype(POLICY_SPEC)), [], {}
    for number in range(len(rows)):
        stream = 2**63 + int(random.integers(1 + seed))
        before, step, end = latest.get(stream, (0, -1, 1))
        gap = int(random.random() < 0.05)
        expected.append(0 if end or gap else number - before)
        latest[stream] = number, step + 1 + gap, random.choice(3, p=[0.94, 0.03, 0.03])
        rows["stream"][number] = stream
        rows["step"][number], rows["end"][number] = latest[stream][1:]

    for size in (1, 50, 300, 1_000):
        links, starts = Links(), range(0, len(rows), size)
        found = [links.back(rows[first : first + size], first, oldest=0) for first in starts]
        assert np.concatenate(found).tolist() == expected
