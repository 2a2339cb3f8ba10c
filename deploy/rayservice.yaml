# Posterity on KubeRay. It needs the Secret `posterity` and your own MLflow: see docs/deployment.md.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: posterity
spec:
  # KubeRay's default starts a second cluster beside the first. Both would keep the schedules, and
  # the new one would mark the old one's running refits as failed.
  upgradeStrategy: {type: None}
  serveConfigV2: |
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {log_level: WARNING, enable_access_log: false}
    applications:
      - name: posterity
        import_path: posterity_service.ingress:application
        route_prefix: /
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token} # Ray's own token, which KubeRay makes.
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # Fits run on the workers.
        object-store-memory: "268435456"
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - &ray
              name: ray
              image: posterity:0.1.0
              env:
                - name: POSTERITY_TOKEN
                  valueFrom: {secretKeyRef: {name: posterity, key: token}}
                - name: POSTERITY_READ_TOKEN
                  valueFrom: {secretKeyRef: {name: posterity, key: read-token}}
                - name: MLFLOW_TRACKING_URI
                  valueFrom: {secretKeyRef: {name: posterity, key: mlflow-uri}}
                - {name: POSTERITY_REPLICAS, value: "3"}
                - {name: RAY_worker_niceness, value: "0"} # So that fits give way to replicas.
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              livenessProbe:
                httpGet: &node {path: /api/healthz, port: 52365}
                initialDelaySeconds: 30
                timeoutSeconds: 5
                failureThreshold: 30
              readinessProbe:
                httpGet: *node # KubeRay deploys the application once the head is ready.
                timeoutSeconds: 5
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 1
        maxReplicas: 10
        rayStartParams:
          object-store-memory: "268435456"
        template:
          spec:
            securityContext: *user
            containers:
              - <<: *ray
                ports:
                  - {name: serve, containerPort: 8000}
                resources:
                  requests: {cpu: "4", memory: 8Gi}
                  limits: {cpu: "4", memory: 8Gi}
                readinessProbe:
                  httpGet: {path: /-/healthz, port: 8000} # Serve's proxy.
                  timeoutSeconds: 5
