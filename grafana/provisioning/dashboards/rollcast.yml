apiVersion: 1
providers:
  - name: rollcast
    folder: rollcast
    type: file
    options:
      path: /etc/grafana/dashboards
