global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: nextpick
    static_configs:
      - targets: ["worker1:9464", "worker2:9464"]
    # In Kubernetes, where a pod that fails stays in DNS, use this instead:
    # dns_sd_configs:
    #   - {names: [nextpick-workers.NAMESPACE.svc.cluster.local], type: A, port: 9464}
