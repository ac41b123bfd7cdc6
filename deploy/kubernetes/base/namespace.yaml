apiVersion: v1
kind: Namespace
metadata:
  name: hotfeed
  labels:
    # The lower levels forbid hostPID, host paths and CAP_PERFMON.
    pod-security.kubernetes.io/enforce: privileged
