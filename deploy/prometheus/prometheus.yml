global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: nextpick
    # One address for each worker. In Kubernetes: nextpick-workers.NAMESPACE.svc.cluster.local.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
