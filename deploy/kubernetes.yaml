# Three nodes with embedded NATS. They need the Secret "harness-node": see docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: harness-node
data:
  config.json: |
    {"workdir_roots": []}
---
apiVersion: v1
kind: Service
metadata:
  name: harness-node
spec:
  selector:
    app.kubernetes.io/name: harness-node
  ports:
    - name: http
      port: 7777
      targetPort: http
---
apiVersion: v1
kind: Service
metadata:
  name: harness-peers
spec:
  clusterIP: None
  # A node is ready only once it has reached the others.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: harness-node
  ports:
    - name: cluster
      port: 6222
      targetPort: cluster
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: harness-node
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: harness-node
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: harness-node
spec:
  replicas: 3
  serviceName: harness-peers
  # Started in order, the first pod would wait for ever for a majority.
  podManagementPolicy: Parallel
  # Time for a replica to catch up before a rollout takes the next one down.
  minReadySeconds: 30
  selector:
    matchLabels:
      app.kubernetes.io/name: harness-node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: harness-node
    spec:
      # SIGTERM drains. This is longer than the preStop pause, drain_grace_s and the handing over of streams.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      # This, the two profiles and procMount let the node give each session namespaces of its own. See docs/sandbox.md.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each mount would change the modes of workspaces' files.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: Unconfined
        appArmorProfile:
          type: Unconfined
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: harness-node
      containers:
        - name: node
          image: harness-node:VERSION
          args:
            - serve
            - --name=$(POD_NAME)
            - --addr=:7777
            - --cluster-listen=:6222
            - --cluster-advertise=$(POD_NAME).harness-peers:6222
            - --peers=harness-node-0.harness-peers:6222,harness-node-1.harness-peers:6222,harness-node-2.harness-peers:6222
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: HARNESS_CONFIG
              value: /etc/harness-node/config.json
          envFrom:
            - secretRef:
                name: harness-node
          ports:
            - name: http
              containerPort: 7777
            - name: cluster
              containerPort: 6222
          startupProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              # The Service stops sending requests before the node starts refusing them.
              exec:
                command: [sleep, "5"]
          resources:
            # Agents' commands run in this container: size it for them.
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            procMount: Unmasked
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/harness-node}
            - {name: config, mountPath: /etc/harness-node, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: harness-node
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
