# Spaces and game gateways as Agones fleets, with the spaces sized by appmgr. It needs Agones 1.41 or
# later, and takes the place of those two roles in kubernetes.yaml. Set `image`, and then:
#
#     kubectl apply -f deploy/kubernetes.yaml
#     kubectl set env deployment/evershard-appmgr EVERSHARD_FLEET=evershard-space
#     kubectl apply -f deploy/agones.yaml
#
# Once the fleets are ready, hand the players over to them:
#
#     kubectl delete deployment,poddisruptionbudget evershard-space evershard-game
#
# Agones adds the sidecar and the liveness probe. docs/guides/fleets.md has the rest.
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: evershard-space
spec:
  replicas: 2
  template:
    spec:
      health: { initialDelaySeconds: 60, periodSeconds: 5, failureThreshold: 3 }
      # SIGTERM moves its players, so Kubernetes may evict it.
      eviction: { safe: Always }
      counters:
        players: { capacity: 1000000 }
        worlds: { capacity: 1000000 }
      template:
        metadata:
          labels: { app: evershard, fleet: space }
          annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
        spec:
          terminationGracePeriodSeconds: 70
          enableServiceLinks: false
          volumes:
            - { name: ca, configMap: { name: evershard-ca, optional: true } }
          containers:
            - name: space
              image: evershard
              # As many threads as it requests cores, since load is measured against them.
              args: ["space", "--advertise", "$(POD_IP)", "--tick-threads", "2"]
              env:
                - name: POD_IP
                  valueFrom: { fieldRef: { fieldPath: status.podIP } }
                - name: EVERSHARD_SECRET
                  valueFrom: { secretKeyRef: { name: evershard, key: secret } }
                - name: EVERSHARD_REDIS
                  valueFrom: { secretKeyRef: { name: evershard, key: redis } }
              volumeMounts:
                - { name: ca, mountPath: /etc/evershard, readOnly: true }
              resources:
                requests: { cpu: "2", memory: 1Gi }
              securityContext:
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: evershard-space
spec:
  fleetName: evershard-space
  policy:
    type: Webhook
    webhook:
      service: { name: evershard-admin, namespace: default, path: autoscale, port: 7450 }
  sync:
    type: FixedInterval
    fixedInterval: { seconds: 10 }
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: evershard-game
spec:
  replicas: 2
  scheduling: Distributed
  template:
    spec:
      # Agones opens a port of the machine, for QUIC and the WebSocket. The gateway asks it which.
      ports:
        - { name: game, portPolicy: Dynamic, containerPort: 7451, protocol: TCPUDP }
      health: { initialDelaySeconds: 30, periodSeconds: 5, failureThreshold: 3 }
      eviction: { safe: Always }
      counters:
        players: { capacity: 1000000 }
        worlds: { capacity: 1000000 }
      template:
        metadata:
          labels: { app: evershard, fleet: game }
          annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
        spec:
          terminationGracePeriodSeconds: 30
          enableServiceLinks: false
          volumes:
            - { name: ca, configMap: { name: evershard-ca, optional: true } }
          containers:
            - name: game
              image: evershard
              args: ["game", "--node-advertise", "$(POD_IP)"]
              env:
                - name: EVERSHARD_ALLOWED_ORIGINS
                  value: https://play.example.com
                - name: POD_IP
                  valueFrom: { fieldRef: { fieldPath: status.podIP } }
                - name: EVERSHARD_SECRET
                  valueFrom: { secretKeyRef: { name: evershard, key: secret } }
                - name: EVERSHARD_REDIS
                  valueFrom: { secretKeyRef: { name: evershard, key: redis } }
              volumeMounts:
                - { name: ca, mountPath: /etc/evershard, readOnly: true }
              resources:
                requests: { cpu: "1", memory: 512Mi }
              securityContext:
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
---
# An eviction moves players to the other servers of a fleet, so one must stay.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-space-fleet
spec:
  minAvailable: 1
  selector:
    matchLabels: { app: evershard, fleet: space }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-game-fleet
spec:
  minAvailable: 1
  selector:
    matchLabels: { app: evershard, fleet: game }
