# Each device starts when the one before it has booted, since eight at once can panic a host.
# An adb port is a root shell in a privileged container, so it is never opened to the LAN.
services:
  redroid-0:
    extends: { file: device.yaml, service: device }
    ports: ["127.0.0.1:5555:5555"]
    volumes: ["redroid-0:/data"]

  redroid-1:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-0: { condition: service_healthy }
    ports: ["127.0.0.1:5556:5555"]
    volumes: ["redroid-1:/data"]

volumes:
  redroid-0:
  redroid-1:
