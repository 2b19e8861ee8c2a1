# Sizes the spaces of kubernetes.yaml without Agones. It needs an adapter that serves this Prometheus
# query as the external metric `evershard_wanted_spaces`:
#
#     max(evershard_appmgr_wanted_spaces)
#
# Take `replicas` out of the spaces' Deployment, and then:
#
#     kubectl apply -f deploy/autoscaler.yaml
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: evershard-space
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: evershard-space }
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: { name: evershard_wanted_spaces }
        target: { type: AverageValue, averageValue: "1" }
  behavior:
    scaleDown:
      # appmgr has waited already.
      stabilizationWindowSeconds: 0
      policies:
        - { type: Pods, value: 1, periodSeconds: 60 }
