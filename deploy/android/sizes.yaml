# What the broker and ws-scrcpy are told for each number of devices. Both wait for the last one to
# boot, and actors wait for the broker, so that no device is given up on before it has started.
services:
  broker-of-2:
    depends_on: &two-booted
      redroid-1: { condition: service_healthy }
    command: # compose.yaml's, which an overlay can replace but not add to
      - broker
      - &config ${ROLLCAST_CONFIG:-hcr2}
      - &run --run-dir=/runs/${ROLLCAST_RUN:-default}
      - &http --http=0.0.0.0:9100
      - &linger --linger=30
      - --set=android.devices=redroid-0:5555,redroid-1:5555

  broker-of-4:
    depends_on: &four-booted
      redroid-3: { condition: service_healthy }
    command:
      - broker
      - *config
      - *run
      - *http
      - *linger
      - --set=android.devices=redroid-0:5555,redroid-1:5555,redroid-2:5555,redroid-3:5555

  broker-of-8:
    depends_on: &eight-booted
      redroid-7: { condition: service_healthy }
    command:
      - broker
      - *config
      - *run
      - *http
      - *linger
      - "--set=android.devices=redroid-0:5555,redroid-1:5555,redroid-2:5555,redroid-3:5555,\
        redroid-4:5555,redroid-5:5555,redroid-6:5555,redroid-7:5555"

  viewer-of-2:
    depends_on: *two-booted
    environment: { DEVICES: 2 }

  viewer-of-4:
    depends_on: *four-booted
    environment: { DEVICES: 4 }

  viewer-of-8:
    depends_on: *eight-booted
    environment: { DEVICES: 8 }
