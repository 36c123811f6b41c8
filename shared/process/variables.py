"""The environment variables that rollcast reads."""

# These place one role. Its children do not inherit them.
BROKER = "ROLLCAST_BROKER"
BIND = "ROLLCAST_BIND"
KEYS = "ROLLCAST_KEYS"
HEALTH_FILE = "ROLLCAST_HEALTH_FILE"
DASHBOARD_TOKEN = "ROLLCAST_DASHBOARD_TOKEN"
HAS_LAUNCHER = "ROLLCAST_HAS_LAUNCHER"  # set by one, which reads the role's output
NOTIFY_SOCKET = "NOTIFY_SOCKET"  # systemd's

ALL = (BROKER, BIND, KEYS, HEALTH_FILE, DASHBOARD_TOKEN, HAS_LAUNCHER, NOTIFY_SOCKET)

EXTRAS = "ROLLCAST_EXTRAS"  # in the image that compose builds, where pip cannot be run

# rollcast sets this itself, for all of a process's descendants.
IMPORTING = "ROLLCAST_IMPORTING"  # the user's module that is being imported
LEARNERS_DEVICE = "ROLLCAST_LEARNERS_DEVICE"
