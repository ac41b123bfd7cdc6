# Software branch stacks, on x86-64. The agent can then read and change other processes on its node. See docs/fleet.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target:
      kind: DaemonSet
      name: hotfeed-agent
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --source=software
      - op: replace
        path: /spec/template/spec/containers/0/env/2
        value: {name: RIGHTS, value: "-all,+perfmon,+sys_ptrace,+dac_read_search,+sys_nice"}
      - op: add
        path: /spec/template/spec/containers/0/securityContext/capabilities/add/-
        value: DAC_READ_SEARCH
      - op: add
        path: /spec/template/spec/containers/0/securityContext/capabilities/add/-
        value: SYS_NICE
      - op: add
        path: /spec/template/spec/nodeSelector/kubernetes.io~1arch
        value: amd64
