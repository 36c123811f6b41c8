# Puts both learners on one NVIDIA GPU. The host needs the NVIDIA Container Toolkit, and driver 580
# or later. For 525 or later, set ROLLCAST_TORCH_INDEX=https://download.pytorch.org/whl/cu126.
#   docker compose -f compose.yaml -f compose.gpu.yaml up --build
x-gpu: &gpu
  build:
    args:
      TORCH_INDEX: ${ROLLCAST_TORCH_INDEX:-https://pypi.org/simple}
  deploy:
    resources:
      reservations:
        devices:
          - { driver: nvidia, count: 1, capabilities: [gpu] }

services:
  broker:
    environment:
      ROLLCAST_LEARNERS_DEVICE: cuda # so that a new run's networks are sized for it
  critic:
    <<: *gpu
    command: [learner, critic, --device=cuda]
  policy:
    <<: *gpu
    command: [learner, policy, --device=cuda]
