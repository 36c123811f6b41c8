"""An actor's Android devices: those that the broker leases to it."""

from contextlib import AbstractAsyncContextManager

from rollcast.actors.preview.streamer import PreviewStreamer
from rollcast.emulators.android.leased_pool import open_leased_pool
from rollcast.emulators.android.pool import DevicePool
from rollcast.shared.transport.link import Link


def leased_pool(link: Link, size: int, seed: int) -> AbstractAsyncContextManager[DevicePool]:
    return open_leased_pool(
        link, size, seed, lambda previews: PreviewStreamer(link, previews).run()
    )
