# Two of each role. Bring Redis and PostgreSQL, set `image` to where yours is pushed, and then:
#
#     kubectl create secret generic evershard \
#         --from-literal=secret=$(openssl rand -hex 32) \
#         --from-literal=admin-token=$(openssl rand -hex 32) \
#         --from-literal=redis=rediss://:PASSWORD@HOST \
#         --from-literal=database=postgres://USER:PASSWORD@HOST/DATABASE
#     kubectl apply -f deploy/kubernetes.yaml
#
# Both servers' certificates are verified. If a private authority signed them, end the URLs in
# ?ca_file=/etc/evershard/ca.pem and ?sslrootcert=/etc/evershard/ca.pem, and first:
#
#     kubectl create configmap evershard-ca --from-file=ca.pem
#
# SIGTERM drains a pod, so none needs a preStop hook. Each grace period outlasts the role's
# --drain-timeout.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evershard-dbmgr
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: evershard, role: dbmgr }
  template:
    metadata:
      labels: { app: evershard, role: dbmgr }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
    spec:
      terminationGracePeriodSeconds: 10
      automountServiceAccountToken: false
      enableServiceLinks: false
      volumes:
        - { name: ca, configMap: { name: evershard-ca, optional: true } }
      containers:
        - name: dbmgr
          image: evershard
          args: ["dbmgr", "--advertise", "$(POD_IP)"]
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: EVERSHARD_SECRET
              valueFrom: { secretKeyRef: { name: evershard, key: secret } }
            - name: EVERSHARD_REDIS
              valueFrom: { secretKeyRef: { name: evershard, key: redis } }
            - name: EVERSHARD_DATABASE
              valueFrom: { secretKeyRef: { name: evershard, key: database } }
          ports:
            - { name: http, containerPort: 7450 }
            - { name: quic, containerPort: 7451, protocol: UDP }
          volumeMounts:
            - { name: ca, mountPath: /etc/evershard, readOnly: true }
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 1, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 2 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 1, timeoutSeconds: 2 }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-dbmgr
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: evershard, role: dbmgr }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evershard-appmgr
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: evershard, role: appmgr }
  template:
    metadata:
      labels: { app: evershard, role: appmgr }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
    spec:
      terminationGracePeriodSeconds: 10
      automountServiceAccountToken: false
      enableServiceLinks: false
      volumes:
        - { name: ca, configMap: { name: evershard-ca, optional: true } }
      containers:
        - name: appmgr
          image: evershard
          args: ["appmgr", "--advertise", "$(POD_IP)"]
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: EVERSHARD_SECRET
              valueFrom: { secretKeyRef: { name: evershard, key: secret } }
            - name: EVERSHARD_REDIS
              valueFrom: { secretKeyRef: { name: evershard, key: redis } }
            - name: EVERSHARD_ADMIN_TOKEN
              valueFrom: { secretKeyRef: { name: evershard, key: admin-token } }
          ports:
            - { name: http, containerPort: 7450 }
            - { name: quic, containerPort: 7451, protocol: UDP }
          volumeMounts:
            - { name: ca, mountPath: /etc/evershard, readOnly: true }
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 1, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 2 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 1, timeoutSeconds: 2 }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-appmgr
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: evershard, role: appmgr }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evershard-space
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: evershard, role: space }
  template:
    metadata:
      labels: { app: evershard, role: space }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
    spec:
      terminationGracePeriodSeconds: 70
      automountServiceAccountToken: false
      enableServiceLinks: false
      volumes:
        - { name: ca, configMap: { name: evershard-ca, optional: true } }
      containers:
        - name: space
          image: evershard
          args: ["space", "--advertise", "$(POD_IP)"]
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: EVERSHARD_SECRET
              valueFrom: { secretKeyRef: { name: evershard, key: secret } }
            - name: EVERSHARD_REDIS
              valueFrom: { secretKeyRef: { name: evershard, key: redis } }
          ports:
            - { name: http, containerPort: 7450 }
            - { name: quic, containerPort: 7451, protocol: UDP }
          volumeMounts:
            - { name: ca, mountPath: /etc/evershard, readOnly: true }
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 1, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 2 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 1, timeoutSeconds: 2 }
          resources:
            requests: { cpu: "2", memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-space
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: evershard, role: space }
---
# Clients dial one particular gateway, so each takes a UDP port of its machine, and a machine holds
# one of each kind. Where players cannot reach a machine at HOST_IP, advertise its public address.
# Native clients whose UDP is blocked use the same TCP port. For browsers to, a gateway needs --cert
# from an authority, or a route of its own on a TLS proxy: see nginx.conf.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evershard-login
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app: evershard, role: login }
  template:
    metadata:
      labels: { app: evershard, role: login }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
    spec:
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      enableServiceLinks: false
      volumes:
        - { name: ca, configMap: { name: evershard-ca, optional: true } }
      containers:
        - name: login
          image: evershard
          args: ["login", "--advertise", "$(HOST_IP):7451", "--node-advertise", "$(POD_IP)"]
          env:
            - name: EVERSHARD_ALLOWED_ORIGINS
              value: https://play.example.com
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: HOST_IP
              valueFrom: { fieldRef: { fieldPath: status.hostIP } }
            - name: EVERSHARD_SECRET
              valueFrom: { secretKeyRef: { name: evershard, key: secret } }
            - name: EVERSHARD_REDIS
              valueFrom: { secretKeyRef: { name: evershard, key: redis } }
          ports:
            - { name: http, containerPort: 7450 }
            - { name: quic, containerPort: 7451, hostPort: 7451, protocol: UDP }
            - { name: websocket, containerPort: 7451, hostPort: 7451 }
          volumeMounts:
            - { name: ca, mountPath: /etc/evershard, readOnly: true }
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 1, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 2 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 1, timeoutSeconds: 2 }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-login
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: evershard, role: login }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evershard-game
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app: evershard, role: game }
  template:
    metadata:
      labels: { app: evershard, role: game }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7450" }
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      volumes:
        - { name: ca, configMap: { name: evershard-ca, optional: true } }
      containers:
        - name: game
          image: evershard
          args: ["game", "--advertise", "$(HOST_IP):7452", "--node-advertise", "$(POD_IP)"]
          env:
            - name: EVERSHARD_ALLOWED_ORIGINS
              value: https://play.example.com
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: HOST_IP
              valueFrom: { fieldRef: { fieldPath: status.hostIP } }
            - name: EVERSHARD_SECRET
              valueFrom: { secretKeyRef: { name: evershard, key: secret } }
            - name: EVERSHARD_REDIS
              valueFrom: { secretKeyRef: { name: evershard, key: redis } }
          ports:
            - { name: http, containerPort: 7450 }
            - { name: quic, containerPort: 7451, hostPort: 7452, protocol: UDP }
            - { name: websocket, containerPort: 7451, hostPort: 7452 }
          volumeMounts:
            - { name: ca, mountPath: /etc/evershard, readOnly: true }
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 1, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 2 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 1, timeoutSeconds: 2 }
          resources:
            requests: { cpu: "1", memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evershard-game
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: evershard, role: game }
---
apiVersion: v1
kind: Service
metadata:
  name: evershard-discovery
spec:
  type: ClusterIP
  selector: { app: evershard, role: login }
  ports:
    - { name: http, port: 7450, targetPort: http }
---
# For `ctl` and the console, through `kubectl port-forward service/evershard-admin 7450 7440`.
apiVersion: v1
kind: Service
metadata:
  name: evershard-admin
spec:
  type: ClusterIP
  selector: { app: evershard, role: appmgr }
  ports:
    - { name: http, port: 7450, targetPort: http }
    - { name: console, port: 7440 }
---
apiVersion: v1
kind: Service
metadata:
  name: evershard-pages
spec:
  type: ClusterIP
  selector: { app: evershard, role: appmgr }
  ports:
    - { name: http, port: 7450, targetPort: http }
---
# It has no pods. An Ingress cannot refuse a path, so the private ones lead here.
apiVersion: v1
kind: Service
metadata:
  name: evershard-nowhere
spec:
  type: ClusterIP
  ports:
    - { name: http, port: 7450 }
---
# The URL that clients are given, and the game's page.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: evershard
spec:
  tls:
    - { hosts: [play.example.com], secretName: evershard-discovery-tls }
  rules:
    - host: play.example.com
      http:
        paths:
          - path: /login
            pathType: Exact
            backend: { service: { name: evershard-discovery, port: { name: http } } }
          - path: /game
            pathType: Exact
            backend: { service: { name: evershard-discovery, port: { name: http } } }
          - path: /admin
            pathType: Prefix
            backend: { service: { name: evershard-nowhere, port: { name: http } } }
          - path: /autoscale
            pathType: Prefix
            backend: { service: { name: evershard-nowhere, port: { name: http } } }
          - path: /console
            pathType: Prefix
            backend: { service: { name: evershard-nowhere, port: { name: http } } }
          - path: /healthz
            pathType: Prefix
            backend: { service: { name: evershard-nowhere, port: { name: http } } }
          - path: /metrics
            pathType: Prefix
            backend: { service: { name: evershard-nowhere, port: { name: http } } }
          - path: /readyz
            pathType: Prefix
            backend: { service: { name: evershard-nowhere, port: { name: http } } }
          - path: /
            pathType: Prefix
            backend: { service: { name: evershard-pages, port: { name: http } } }
