global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One target, however many replicas run: each answers for all.
  - job_name: posterity
    authorization:
      credentials_file: /run/secrets/posterity_read_token
    static_configs:
      - targets: ["posterity:8000"]
