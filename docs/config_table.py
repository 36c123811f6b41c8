"""Prints the table of keys in config.md: `python docs/config_table.py`."""

import json

from rollcast.shared.config.layers import KEYS

print("| Key | Default | Meaning |\n|---|---|---|")
for key, field in KEYS.items():
    print(f"| `{key}` | `{json.dumps(field.default)}` | {field.description} |")
