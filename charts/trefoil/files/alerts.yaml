groups:
  - name: trefoil
    rules:
      - alert: TrefoilHasNoLeader
        expr: absent(trefoil_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Trefoil replica is running the controllers.
      - alert: TrefoilCannotWatch
        expr: sum by (resource) (rate(trefoil_watch_errors_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Trefoil cannot watch {{ $labels.resource }}; its log gives the cause.
      - alert: TrefoilReconcileFailing
        expr: sum by (controller, reason) (rate(trefoil_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing with {{ $labels.reason }}.
      - alert: TrefoilObjectStalled
        expr: max by (kind, namespace, name) (trefoil_condition{type="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a person; see its Stalled condition."
      - alert: TrefoilObjectNotReady
        expr: >-
          max by (kind, namespace, name) (trefoil_condition{type=~"Ready|ScaleReady"}) < 1
          unless on (kind, namespace, name) trefoil_condition_reason{kind="KubeconfigRequest", reason="Expired"}
          unless on (kind, namespace, name) trefoil_condition_reason{kind="KeyRotation", reason="AwaitingTokenRefresh"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has not been ready for 30 minutes."
      - alert: TrefoilControlPlaneUnhealthy
        # A parked Cluster, a choice of storage, a refused edit and a Secret that serving pods can do without are no outage.
        expr: >-
          max by (namespace, name, type) (trefoil_condition{kind="Cluster", type=~"Available|StorageHealthy|CertificatesAvailable"}) < 1
          unless on (namespace, name, type)
          trefoil_condition_reason{kind="Cluster", reason=~"ScaledToZero|EphemeralStorage|ReplicatedNATS|StorageClassMismatch|InvalidSpec|InvalidPatch|ConfigRefused|(StorageChange|Downgrade|VersionSkip)Refused|VersionNotComparable"}
          unless on (namespace, name, type) (
            trefoil_condition_reason{kind="Cluster", reason=~"AuthorityMissing|CertificateMissing"}
            and on (namespace, name) trefoil_condition{kind="Cluster", type="Available"} == 1
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.type }} of Cluster {{ $labels.namespace }}/{{ $labels.name }} is not True."
      - alert: TrefoilWorkersUnhealthy
        expr: max by (namespace, name, reason) (trefoil_condition_reason{kind="Cluster", type="WorkersHealthy", reason=~"NoReadyNodes|NodesUnreachable"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.namespace }}/{{ $labels.name }} has no worker that serves; see its WorkersHealthy condition."
      - alert: TrefoilBackupStale
        # The second half also fires if status is no longer being written.
        expr: >-
          max by (namespace, name) (trefoil_condition_reason{kind="Cluster", type="BackedUp", reason!="NoBackupYet"})
          or max by (namespace, name) (time() - trefoil_backup_next_timestamp_seconds) > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.namespace }}/{{ $labels.name }} lacks a backup that is due; see its BackedUp condition."
      - alert: TrefoilEtcdFilling
        expr: max by (namespace, name) (trefoil_cluster_etcd_size_bytes / trefoil_cluster_etcd_quota_bytes) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The etcd of Cluster {{ $labels.namespace }}/{{ $labels.name }} is over 80% of its quota; defragment it or grow its claims."
      - alert: TrefoilCertificateExpiring
        # Trefoil renews its own months ahead, so this one is a CA or the user's, or its renewal fails.
        expr: min by (namespace, name) (trefoil_cluster_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A certificate of Cluster {{ $labels.namespace }}/{{ $labels.name }} expires within 30 days; see its CertificatesAvailable condition."
