# Two more devices, after the first two.
include: [2-devices.yaml]

services:
  redroid-2:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-1: { condition: service_healthy }
    ports: ["127.0.0.1:5557:5555"]
    volumes: ["redroid-2:/data"]

  redroid-3:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-2: { condition: service_healthy }
    ports: ["127.0.0.1:5558:5555"]
    volumes: ["redroid-3:/data"]

volumes:
  redroid-2:
  redroid-3:
