# Records the pods that have the label hotfeed/service, without pausing them. See docs/fleet.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hotfeed
resources:
  - namespace.yaml
  - rbac.yaml
  - agent.yaml
  - compaction.yaml
configMapGenerator:
  - name: hotfeed
    literals:
      - HOTFEED_STORE=s3://profiles/prod
      - AWS_REGION=us-east-1
      # With the kubelet's cgroupfs driver this is kubepods.
      - HOTFEED_PODS_CGROUP=kubepods.slice
  - name: hotfeed-pods
    files:
      - list-pods.sh
      - kubeconfig
