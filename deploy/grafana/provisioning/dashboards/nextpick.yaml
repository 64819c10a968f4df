apiVersion: 1
providers:
  - name: nextpick
    folder: nextpick
    type: file
    options:
      path: /etc/grafana/dashboards
