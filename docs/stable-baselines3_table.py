"""Prints the table of keys in stable-baselines3.md: `python docs/stable-baselines3_table.py`."""

import re
from collections import defaultdict

from rollcast.shared.config.sb3_keys import NOT_NEEDED, OURS

names = defaultdict(list)
for name, answer in (OURS | {key: f"Not needed: {why}" for key, why in NOT_NEEDED.items()}).items():
    names[re.sub(r"\b([a-z]+\.[a-z_]+|^steps)\b", r"`\1`", answer)].append(f"`{name}`")
print("| Stable-Baselines3, or its zoo | rollcast |\n|---|---|")
for answer, own in names.items():
    print(f"| {', '.join(own)} | {answer} |")
