"""What the broker reports: status, metrics, tables, timings and previews."""
