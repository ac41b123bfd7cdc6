apiVersion: batch/v1
kind: CronJob
metadata:
  name: hotfeed-compact
spec:
  # A few minutes past the hour, so that each run finds one whole hour old enough, and packs it once.
  schedule: "5 * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      # Keep this equal to the number after the slash in --shard.
      completions: 4
      parallelism: 4
      backoffLimitPerIndex: 2
      activeDeadlineSeconds: 3300
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: hotfeed-compact
          automountServiceAccountToken: false
          nodeSelector:
            kubernetes.io/os: linux
          securityContext:
            runAsNonRoot: true
            runAsUser: 64707
            runAsGroup: 64707
            fsGroup: 64707
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: compact
              image: hotfeed
              args:
                - store
                - compact
                - --store=$(HOTFEED_STORE)
                - --shard=$(SHARD)/4
                # The default is one for each CPU of the node, and each keeps up to three packs in /tmp.
                - --jobs=2
              envFrom:
                - configMapRef:
                    name: hotfeed
              env:
                - name: SHARD
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
                - name: AWS_SHARED_CREDENTIALS_FILE
                  value: /etc/hotfeed/credentials
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              resources:
                requests: {cpu: 500m, memory: 512Mi}
                limits: {memory: 2Gi}
              volumeMounts:
                - {name: credentials, mountPath: /etc/hotfeed, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: scratch
              emptyDir: {}
            # Keys, for a cluster whose accounts have no roles.
            - name: credentials
              secret:
                secretName: hotfeed-compact
                optional: true
                defaultMode: 0440
