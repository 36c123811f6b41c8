"""The code that generates the dashboards: `make dashboards`."""
