"""The dashboard for devices with no run, and for calibrating a profile."""
