#!/bin/sh
# Gives Grafana a password on its first start, lets viewers in without one only if it is published
# on loopback, and then runs the command that follows.
set -eu

password="$GF_SECURITY_ADMIN_PASSWORD__FILE"
if [ ! -s "$password" ]; then
  (umask 077 && head -c 18 /dev/urandom | base64 >"$password")
fi
echo "Grafana's user is admin. For its password: docker compose exec grafana cat $password"

export GF_AUTH_ANONYMOUS_ENABLED=false
if [ "$ROLLCAST_WEB_HOST" = 127.0.0.1 ]; then
  GF_AUTH_ANONYMOUS_ENABLED=true
fi
exec "$@"
