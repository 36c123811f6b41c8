"""Stands in for the `docker` commands that the keeper runs. Containers are files in a folder."""

import json
import os
import sys
from pathlib import Path

ENGINE = Path(os.environ["ENGINE"])


def matches(container, key, value):
    return value in container["labels"] if key == "label" else container[key] == value


def save(path, container):
    (draft := ENGINE / "draft").write_text(json.dumps(container))
    draft.replace(path)


def main(verb, *words):
    containers = {path: json.loads(path.read_text()) for path in ENGINE.glob("*.json")}
    if verb == "ps":
        filters = [
            words[at + 1].split("=", 1) for at, word in enumerate(words) if word == "--filter"
        ]
        filters += [] if "--all" in words else [("status", "running")]
        for path, container in sorted(containers.items(), reverse=True):
            if all(matches(container, *each) for each in filters):
                print(path.stem)
                if ["health", "starting"] in filters:  # it has booted by the next look
                    save(path, container | {"health": "healthy"})
        return
    [name] = words
    if (obstacle := ENGINE / f"{name}.not-ready").exists():
        obstacle.unlink()
        sys.exit(1)
    booting = sum(each["health"] == "starting" for each in containers.values())
    container = containers[path := ENGINE / f"{name}.json"]
    is_device = "rollcast.device" in container["labels"]
    save(path, container | {"status": "running", "health": "starting" if is_device else "healthy"})
    with (ENGINE / "calls").open("a") as calls:
        print(verb, name, *["while a device boots"] * booting, file=calls)


main(*sys.argv[1:])
