rule_files: [alerts.json]
tests:
  - name: a healthy cluster is quiet, and so are a parked one and a typo
    interval: 1m
    input_series:
      - {series: trefoil_leader, values: 1+0x60}
      - {series: 'trefoil_reconcile_errors_total{controller="control-plane",reason="ServerError"}', values: 0 1 1+0x58}
      - {series: 'trefoil_condition{kind="Cluster",namespace="a",name="b",type="Available"}', values: 0 0 1+0x58}
      - {series: 'trefoil_condition{kind="Cluster",namespace="a",name="parked",type="Available"}', values: 0+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="parked",type="Available",reason="ScaledToZero"}', values: 1+0x60}
      - {series: 'trefoil_condition{kind="Cluster",namespace="a",name="b",type="CertificatesAvailable"}', values: -1+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="b",type="CertificatesAvailable",reason="InvalidSpec"}', values: 1+0x60}
      - {series: 'trefoil_condition{kind="Cluster",namespace="a",name="c",type="Available"}', values: 1+0x60}
      - {series: 'trefoil_condition{kind="Cluster",namespace="a",name="c",type="CertificatesAvailable"}', values: 0+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="c",type="CertificatesAvailable",reason="AuthorityMissing"}', values: 1+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="c",type="BackedUp",reason="NoBackupYet"}', values: 1+0x60}
      - {series: 'trefoil_backup_next_timestamp_seconds{namespace="a",name="c"}', values: 7200+0x60}
      - {series: 'trefoil_condition{kind="KubeconfigRequest",namespace="a",name="d",type="Ready"}', values: 0+0x60}
      - {series: 'trefoil_condition_reason{kind="KubeconfigRequest",namespace="a",name="d",type="Ready",reason="Expired"}', values: 1+0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}
  - name: each trouble fires its alert
    interval: 1m
    input_series:
      - {series: trefoil_leader, values: 0+0x60}
      - {series: 'trefoil_watch_errors_total{resource="nodes"}', values: 0+7x60}
      - {series: 'trefoil_reconcile_errors_total{controller="control-plane",reason="Forbidden"}', values: 0+1x60}
      - {series: 'trefoil_condition{kind="UnitedDeployment",namespace="a",name="b",type="Stalled"}', values: 1+0x60}
      - {series: 'trefoil_condition{kind="NodeCountScaler",namespace="a",name="b",type="ScaleReady"}', values: 0+0x60}
      - {series: 'trefoil_condition{kind="Cluster",namespace="a",name="b",type="Available"}', values: -1+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="b",type="BackedUp",reason="StoreFull"}', values: 1+0x60}
      - {series: 'trefoil_backup_next_timestamp_seconds{namespace="a",name="c"}', values: -3600+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="b",type="WorkersHealthy",reason="NoReadyNodes"}', values: 1+0x60}
      - {series: 'trefoil_condition_reason{kind="Cluster",namespace="a",name="c",type="WorkersHealthy",reason="NoNodes"}', values: 1+0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TrefoilHasNoLeader"}', value: 1}
          - {labels: '{alertname="TrefoilCannotWatch"}', value: 1}
          - {labels: '{alertname="TrefoilReconcileFailing"}', value: 1}
          - {labels: '{alertname="TrefoilObjectStalled"}', value: 1}
          - {labels: '{alertname="TrefoilObjectNotReady"}', value: 1}
          - {labels: '{alertname="TrefoilControlPlaneUnhealthy"}', value: 1}
          - {labels: '{alertname="TrefoilWorkersUnhealthy"}', value: 1}
          - {labels: '{alertname="TrefoilBackupStale"}', value: 2}
  - name: a tenant's etcd fills, and its certificate runs out
    interval: 1m
    input_series:
      - {series: 'trefoil_cluster_etcd_size_bytes{namespace="a",name="full"}', values: 81+0x90}
      - {series: 'trefoil_cluster_etcd_quota_bytes{namespace="a",name="full"}', values: 100+0x90}
      - {series: 'trefoil_cluster_etcd_size_bytes{namespace="a",name="fine"}', values: 79+0x90}
      - {series: 'trefoil_cluster_etcd_quota_bytes{namespace="a",name="fine"}', values: 100+0x90}
      - {series: 'trefoil_cluster_certificate_expiry_timestamp_seconds{namespace="a",name="old"}', values: 2500000+0x90}
      - {series: 'trefoil_cluster_certificate_expiry_timestamp_seconds{namespace="a",name="fine"}', values: 2700000+0x90}
    promql_expr_test:
      - expr: 'count by (alertname, name) (ALERTS{alertstate="firing", namespace="a"})'
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="TrefoilEtcdFilling", name="full"}', value: 1}
          - {labels: '{alertname="TrefoilCertificateExpiring", name="old"}', value: 1}
