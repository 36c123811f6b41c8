"""A real dashboard, as a browser and as a program meet it."""

import contextlib
import json
import re
import urllib.error
import urllib.request

from playwright.sync_api import Error, expect
from websockets.sync.client import connect

from tests.lab import PATIENCE, until

expect.set_options(timeout=PATIENCE * 1000)


class Board:
    def __init__(self, process):
        process.says("The dashboard is at")
        self.process = process
        port, self.token = re.search(
            r"is at http://\S+:(\d+)/\?token=(\S+)", process.output
        ).groups()
        self.port, self.url = int(port), f"http://127.0.0.1:{port}"
        self.faults = []
        until(lambda: self.ask("/api/status")[0])

    def ask(self, path, method="GET", data=None, **headers):
        """The code and the JSON, or no code if nothing is listening."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=PATIENCE) as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)
        except OSError:
            return None, None

    def socket(self, token=None, **options):
        address = f"ws://127.0.0.1:{self.port}/ws?token={token or self.token}"
        return connect(address, proxy=None, max_size=None, **options)

    def tab(self, chromium, port=None, **options):
        """`port` is that of a relay before the dashboard."""
        url = f"http://127.0.0.1:{port or self.port}"
        tab = chromium.new_page(**options)
        tab.set_default_timeout(PATIENCE * 1000)
        tab.on("pageerror", lambda error: self.faults.append(error))
        own = (url, "data:", "blob:")
        tab.on("request", lambda each: each.url.startswith(own) or self.faults.append(each))
        tab.goto(f"{url}/?token={self.token}")
        return tab


def tile_from(socket, subscription, holds=lambda tile: True):
    def look():
        socket.send(json.dumps({"wishes": [subscription]}))
        shown = json.loads(socket.recv(PATIENCE))["shown"]
        return next(filter(holds, shown), None)

    return until(look, f"a tile for {subscription}")


def opens(tab, address):
    try:
        return tab.goto(address).ok
    except Error:  # nothing listens there yet
        return False


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


@contextlib.contextmanager
def pressed(tab, x, y):
    tab.mouse.move(x, y)
    tab.mouse.down()
    yield
    tab.mouse.up()


def on_picture(tab, stage, size, pixel):
    """Where a device's pixel should be in the window, worked out from the stage alone."""
    box = tab.locator(stage).bounding_box()
    scale = min(box["width"] / size[0], box["height"] / size[1])
    return (
        box["x"] + box["width"] / 2 + scale * (pixel[0] - size[0] / 2),
        box["y"] + box["height"] / 2 + scale * (pixel[1] - size[1] / 2),
    )
