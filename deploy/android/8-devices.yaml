# Four more devices, after the first four.
include: [4-devices.yaml]

services:
  redroid-4:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-3: { condition: service_healthy }
    ports: ["127.0.0.1:5559:5555"]
    volumes: ["redroid-4:/data"]

  redroid-5:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-4: { condition: service_healthy }
    ports: ["127.0.0.1:5560:5555"]
    volumes: ["redroid-5:/data"]

  redroid-6:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-5: { condition: service_healthy }
    ports: ["127.0.0.1:5561:5555"]
    volumes: ["redroid-6:/data"]

  redroid-7:
    extends: { file: device.yaml, service: device }
    depends_on:
      redroid-6: { condition: service_healthy }
    ports: ["127.0.0.1:5562:5555"]
    volumes: ["redroid-7:/data"]

volumes:
  redroid-4:
  redroid-5:
  redroid-6:
  redroid-7:
