apiVersion: 1
datasources:
  - name: rollcast
    uid: rollcast-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090 # outside compose, put your Prometheus's address here
    jsonData:
      timeInterval: 5s # its scrape interval
