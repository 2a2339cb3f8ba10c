apiVersion: 1
providers:
  - name: Posterity
    type: file
    options: {path: /etc/grafana/dashboards}
