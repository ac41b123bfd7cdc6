# Give each account its own role in the bucket: an agent only writes. See docs/fleet.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hotfeed-compact
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hotfeed-agent
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hotfeed-list-pods
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hotfeed-list-pods
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hotfeed-list-pods
subjects:
  - kind: ServiceAccount
    name: hotfeed-agent
