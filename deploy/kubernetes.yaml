# Set the image and the ConfigMap, then:
#   kubectl create secret generic nextpick-api --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: nextpick
data:
  NEXTPICK_BROKERS: kafka:9092
  NEXTPICK_API_PORT: "8080"
---
apiVersion: v1
kind: Service
metadata:
  name: nextpick-api
  labels: {app.kubernetes.io/name: nextpick}
spec:
  selector: {app.kubernetes.io/name: nextpick}
  ports:
    - {name: api, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: nextpick-workers
  labels: {app.kubernetes.io/name: nextpick}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # A recovering worker is scraped too.
  selector: {app.kubernetes.io/name: nextpick}
  ports:
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nextpick
spec:
  serviceName: nextpick-workers
  replicas: 3
  podManagementPolicy: Parallel
  # A volume is only a copy of the changelog. One left behind would outlive a user's `forget`.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels: {app.kubernetes.io/name: nextpick}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nextpick}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # A service named nextpick would set NEXTPICK_* variables.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: nextpick:0.1.0
          envFrom:
            - configMapRef: {name: nextpick}
            - secretRef: {name: nextpick, optional: true} # NEXTPICK_SASL_PASSWORD
          env:
            - name: NEXTPICK_API_TOKEN
              valueFrom:
                secretKeyRef: {name: nextpick-api, key: token}
            - name: NEXTPICK_API_ADDRESS # Where the other workers pass requests on to.
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: api, containerPort: 8080}
            - {name: metrics, containerPort: 9464}
          lifecycle:
            preStop: # Until the Service has stopped sending it requests.
              exec: {command: [sleep, "5"]}
          startupProbe: # The first start on a volume compiles the model.
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 4
            # A rebalance or an outage of Kafka makes every worker unready at once, while they
            # still answer requests. So one that has been ready stays in the Service for 15 minutes.
            failureThreshold: 180
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nextpick
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nextpick}
