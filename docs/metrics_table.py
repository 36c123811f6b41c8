"""Prints the tables in metrics.md: `python docs/metrics_table.py`."""

from rollcast.shared.telemetry import metrics

GROUPS = {
    "The run": metrics.RUN_METRICS,
    "Each policy, by `policy`": metrics.POLICY_METRICS,
    "Each member, by `member` and `role`": metrics.DERIVED_METRICS | metrics.MEMBER_METRICS,
    "Each Android device": metrics.DEVICE_METRICS,
    "For Grafana, and not in metrics.csv": metrics.GRAFANA_METRICS,
}

for title, group in GROUPS.items():
    print(f"\n## {title}\n\n| Metric | Meaning |\n|---|---|")
    for name, metric in group.items():
        label = f"{{{metric.label}}}" if metric.label else ""
        print(f"| `{metric.series(name)}{label}` | {metric.help} |")
