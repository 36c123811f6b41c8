"""A signal's exception may be raised between any two lines of the thread that waits for a run."""

import itertools
import sys
import threading

import pytest

from rollcast.launch import api
from tests.lab import PATIENCE


@pytest.mark.parametrize("moment", range(16))
def test_the_run_is_stopped_wherever_the_interruption_falls(monkeypatch, moment):
    has_begun, moments, raised = threading.Event(), itertools.count(), []

    async def launch(request, placement, display, stop, relay):
        has_begun.set()
        await stop.wait()

    def interrupt(frame, event, _):
        nonlocal is_waiting
        # From the first poll, since the run may begin while its thread is still being started.
        is_waiting |= frame.f_code.co_name == "deliver" and has_begun.is_set()
        if is_waiting and event == "line" and next(moments) == moment:
            raise KeyboardInterrupt
        return interrupt

    def wait():
        sys.settrace(interrupt)
        try:
            api.run_blocking(None, None, None)
        except KeyboardInterrupt as error:
            raised.append(error)

    is_waiting = False
    monkeypatch.setattr(api, "launch", launch)
    (waiter := threading.Thread(target=wait, daemon=True)).start()
    waiter.join(PATIENCE)
    assert raised
