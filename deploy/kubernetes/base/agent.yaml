apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hotfeed-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hotfeed-agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hotfeed-agent
      annotations:
        # Only the agent gets the account's role.
        eks.amazonaws.com/skip-containers: pods,state
    spec:
      serviceAccountName: hotfeed-agent
      # Samples from outside the agent's PID namespace would name no process.
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
      securityContext:
        fsGroup: 64708
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # A sidecar: it keeps running, and the agent starts once the first list is there.
        - name: pods
          image: hotfeed-pods
          restartPolicy: Always
          command: [sh, /etc/hotfeed/list-pods.sh, $(NODE), /run/pods/list, "30"]
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: HOME
              value: /run/pods
          startupProbe:
            exec:
              command: [test, -f, /run/pods/list]
            periodSeconds: 2
            failureThreshold: 150
          securityContext:
            runAsNonRoot: true
            runAsUser: 64707
            runAsGroup: 64707
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 128Mi}
          volumeMounts:
            - {name: pods, mountPath: /run/pods}
            - {name: script, mountPath: /etc/hotfeed, readOnly: true}
            - {name: token, mountPath: /run/account, readOnly: true}
        # The node's folder is root's, and fsGroup leaves a host path alone. An owner needs no capability to share it.
        - name: state
          image: hotfeed
          command: [find, /var/lib/hotfeed, "!", -user, root, -prune, -o, "!", -type, l,
                    -exec, chgrp, "64708", "{}", +, -exec, chmod, g+rwX, "{}", +]
          securityContext:
            runAsUser: 0
            runAsGroup: 64708
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/hotfeed}
      containers:
        - name: agent
          image: hotfeed
          # Kubernetes gives added capabilities to root alone, and root with SYS_PTRACE could write any file of the
          # node. So they are handed to a user that owns nothing else, all but SETUID.
          command: [setpriv, --reuid=64708, --inh-caps=$(RIGHTS), --ambient-caps=$(RIGHTS), hotfeed]
          args:
            - agent
            - --store=$(HOTFEED_STORE)
            - --service=kubernetes
            - --host=$(NODE)
            - --cgroup=/host/cgroup/$(HOTFEED_PODS_CGROUP)
            - --pods=/run/pods/list
            - --spool=/var/lib/hotfeed/spool
            - --health=/var/lib/hotfeed/hotfeed.prom
          envFrom:
            - configMapRef:
                name: hotfeed
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: AWS_SHARED_CREDENTIALS_FILE
              value: /etc/hotfeed/credentials
            - name: RIGHTS
              value: -all,+perfmon,+sys_ptrace
          securityContext:
            runAsUser: 0
            runAsGroup: 64708
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_PTRACE opens other containers' binaries, and before Linux 6.15 their lists of mappings. The
              # agent leaves both rights to a child that opens only those, and its events. Where the node's
              # kernel.perf_event_paranoid is 3, set it to 2.
              add: [PERFMON, SYS_PTRACE, SETUID]
          # No CPU limit: a throttled agent would lose samples, or hold a paused thread.
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: pods, mountPath: /run/pods, readOnly: true}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
            - {name: state, mountPath: /var/lib/hotfeed}
            # The whole directory, since a subPath is not updated when the secret is.
            - {name: credentials, mountPath: /etc/hotfeed, readOnly: true}
      volumes:
        - name: pods
          emptyDir: {}
        - name: script
          configMap:
            name: hotfeed-pods
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # On the node, so that the spool outlives the pod.
        - name: state
          hostPath: {path: /var/lib/hotfeed, type: DirectoryOrCreate}
        # Keys, for a cluster whose accounts have no roles.
        - name: credentials
          secret:
            secretName: hotfeed-agent
            optional: true
            defaultMode: 0440
        # What would be mounted in every container, for the sidecar only.
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap:
                  name: kube-root-ca.crt
