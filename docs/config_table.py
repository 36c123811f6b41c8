"""Prints the table of keys in config.md: `python docs/config_table.py`."""

import json
from collections import defaultdict

from rollcast.shared.config import layers

print("| Key | Default | Meaning |\n|---|---|---|")
for key, field in layers.KEYS.items():
    owners = defaultdict(list)
    for name in layers.algorithms_with(key)[: 1 if key == "algo.name" else None]:
        config = layers.resolve({"algo.name": name})
        owners[json.dumps(layers.flatten(config.model_dump()).get(key, {}))].append(name)
    everyone = layers.algorithms_with("algo.name")
    defaults = [
        f"`{value}`" + ("" if names == everyone or key == "algo.name" else f" ({', '.join(names)})")
        for value, names in owners.items()
    ]
    print(f"| `{key}` | {'; '.join(defaults)} | {field.description} |")
