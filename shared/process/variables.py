"""The environment variables that rollcast reads."""

# These place one role. Its children do not inherit them.
BROKER = "ROLLCAST_BROKER"
BIND = "ROLLCAST_BIND"
KEYS = "ROLLCAST_KEYS"
HEALTH_FILE = "ROLLCAST_HEALTH_FILE"
DASHBOARD_TOKEN = "ROLLCAST_DASHBOARD_TOKEN"
NOTIFY_SOCKET = "NOTIFY_SOCKET"  # systemd's

ALL = (BROKER, BIND, KEYS, HEALTH_FILE, DASHBOARD_TOKEN, NOTIFY_SOCKET)

# rollcast sets this itself, for all of a process's descendants.
IMPORTING = "ROLLCAST_IMPORTING"  # the user's module that is being imported
LEARNERS_DEVICE = "ROLLCAST_LEARNERS_DEVICE"
