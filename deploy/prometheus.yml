global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Every role's metrics come through the broker. Its address is static, and not discovered from
  # /targets, so that it is reported as down even if it was down when Prometheus started.
  - job_name: rollcast
    static_configs:
      - targets: ["broker:9100"]
