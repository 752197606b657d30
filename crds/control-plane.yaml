---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  labels:
    clusterctl.cluster.x-k8s.io: ""
    trefoil.dev/deletion-protection: "true"
  name: clusters.k0smotron.io
spec:
  group: k0smotron.io
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    shortNames:
    - kmc
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: AVAILABLE
      type: string
    - jsonPath: .status.readyReplicas
      name: READY
      type: integer
    - jsonPath: .status.updatedReplicas
      name: UP-TO-DATE
      type: integer
    - jsonPath: .status.version
      name: VERSION
      type: string
    - jsonPath: .status.endpoint
      name: ENDPOINT
      type: string
    - jsonPath: .status.backup.time
      name: BACKUP
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A Kubernetes control plane that runs as k0s pods in this cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                pattern: ^[-a-z0-9]+$
                type: string
            type: object
          spec:
            default:
              service:
                type: NodePort
            description: The control plane to run.
            properties:
              audit:
                description: >-
                  Writes the API server's audit log to the standard output of the container
                  audit-log. By default there is none.
                nullable: true
                properties:
                  level:
                    allOf:
                    - enum:
                      - Metadata
                      - Request
                      - RequestResponse
                    description: "Logs every request at this level: Metadata, Request or RequestResponse. The content of Secrets, ConfigMaps and tokens is never logged."
                    nullable: true
                    type: string
                  policyConfigMapName:
                    description: >-
                      The name of a ConfigMap that holds an audit Policy, under the key policy.yaml
                      or under its only key.
                    maxLength: 253
                    nullable: true
                    type: string
                type: object
              backup:
                description: >-
                  Backs up etcd and the Cluster's keys, on a schedule or on request. By default
                  no backups are taken.
                nullable: true
                properties:
                  ageRecipients:
                    description: >-
                      Up to 32 age public keys that backups are encrypted to, either all X25519 or
                      all post-quantum. Required unless unencrypted is true.
                    items:
                      type: string
                    maxItems: 32
                    nullable: true
                    type: array
                  keep:
                    description: >-
                      How many of this Cluster's verified backups stay in the store, including
                      requested ones. Defaults to 14.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  schedule:
                    description: >-
                      When to take backups, in a CronJob's format. A missed run is made up for once.
                      Without a schedule, backups are taken only on request, by `kubectl trefoil
                      backup` or the annotation trefoil.dev/backup-requested.
                    maxLength: 256
                    nullable: true
                    type: string
                  store:
                    description: Where the backups are stored. Set exactly one of s3 and persistentVolumeClaim.
                    properties:
                      persistentVolumeClaim:
                        description: >-
                          A claim in the Cluster's namespace. Backups on it do not survive the loss of
                          the management cluster.
                        nullable: true
                        properties:
                          claimName:
                            description: The name of the PersistentVolumeClaim, which must already exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket on any S3-compatible server.
                        nullable: true
                        properties:
                          addressing:
                            allOf:
                            - enum:
                              - Path
                              - VirtualHost
                            description: >-
                              Path, the default, puts the bucket's name in the URL's path. VirtualHost puts
                              it in front of the host name.
                            nullable: true
                            type: string
                          bucket:
                            description: The name of the bucket, which must already exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: >-
                              The server's URL without the bucket, such as
                              https://s3.eu-west-1.amazonaws.com. It may have a path.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: >-
                              A folder in the bucket, which several Clusters can share. Leading and trailing
                              slashes make no difference.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: >-
                              The bucket's region. By default it is read from the endpoint for AWS,
                              Backblaze, Oracle, OVHcloud, Scaleway and Wasabi, and is us-east-1 for any other host.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: >-
                              The name of a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                              optionally AWS_SESSION_TOKEN and a ca.crt for a private CA or self-signed
                              certificate. Required unless webIdentity is set.
                            maxLength: 253
                            minLength: 1
                            nullable: true
                            type: string
                          webIdentity:
                            description: >-
                              A role to assume with a service account's token, instead of using access keys
                              from the Secret.
                            nullable: true
                            properties:
                              roleARN:
                                description: >-
                                  The ARN of the role. The role must trust the service account for the audience
                                  sts.amazonaws.com.
                                maxLength: 2048
                                minLength: 1
                                type: string
                              serviceAccountName:
                                description: >-
                                  The name of a service account in the Cluster's namespace. It needs no
                                  permissions in Kubernetes.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - roleARN
                            - serviceAccountName
                            type: object
                        required:
                        - bucket
                        - endpoint
                        type: object
                        x-kubernetes-validations:
                        - message: set secretName or webIdentity; the node's own identity is never used
                          rule: has(self.secretName) || has(self.webIdentity)
                    type: object
                    x-kubernetes-validations:
                    - message: set either s3 or persistentVolumeClaim
                      rule: has(self.s3) != has(self.persistentVolumeClaim)
                  suspend:
                    description: >-
                      If true, stops the schedule. Requested backups and retries of a failed backup
                      still run. Defaults to false.
                    nullable: true
                    type: boolean
                  timeZone:
                    description: The schedule's time zone, such as Europe/Berlin. Defaults to UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                  unencrypted:
                    description: >-
                      If true, backups are not encrypted, so anyone who can read the store can take
                      over the hosted cluster.
                    nullable: true
                    type: boolean
                required:
                - store
                type: object
                x-kubernetes-validations:
                - message: "set either ageRecipients or unencrypted: true; a backup holds the cluster's CA and every Secret"
                  rule: >-
                    (has(self.ageRecipients) && size(self.ageRecipients) > 0) !=
                    (has(self.unencrypted) && self.unencrypted)
              certificateRefs:
                description: >-
                  Up to 16 Secrets with your own `tls.crt` and `tls.key`. Trefoil generates the
                  types that are not listed.
                items:
                  description: A Secret with `tls.crt` and `tls.key`, in the Cluster's namespace.
                  properties:
                    name:
                      description: >-
                        The name of the Secret, in the Cluster's namespace. Defaults to
                        <cluster>-<type>.
                      nullable: true
                      type: string
                    type:
                      description: What the certificate and key are used for.
                      enum:
                      - ca
                      - sa
                      - proxy
                      - etcd
                      - apiserver-etcd-client
                      - etcd-peer
                      - etcd-server
                      type: string
                  required:
                  - type
                  type: object
                maxItems: 16
                nullable: true
                type: array
              controlPlaneFlags:
                description: >-
                  Up to 256 extra arguments for `k0s controller`, such as --flag=value. They pass
                  through no shell.
                items:
                  type: string
                maxItems: 256
                nullable: true
                type: array
              controllerPlaneFlags:
                description: The v1beta1 spelling of controlPlaneFlags.
                items:
                  type: string
                maxItems: 256
                nullable: true
                type: array
              encryption:
                description: >-
                  Encrypts the hosted cluster's Secrets at rest. By default they are stored as
                  they are.
                nullable: true
                properties:
                  enabled:
                    description: >-
                      If true, Secrets are stored encrypted, under a key that Trefoil keeps with the
                      CAs and in backups. Turning it on or off rewrites the existing Secrets. Defaults
                      to false.
                    nullable: true
                    type: boolean
                type: object
              etcd:
                description: The v1beta1 spelling of storage.etcd.
                nullable: true
                properties:
                  args:
                    description: >-
                      Up to 256 extra etcd flags, each written as --flag=value, which override
                      Trefoil's and pass through no shell. Flags that set a member's name, directories,
                      configuration file or initial cluster are refused.
                    items:
                      type: string
                    maxItems: 256
                    nullable: true
                    type: array
                  autoDeletePVCs:
                    description: >-
                      If true, deleting the Cluster also deletes etcd's claims and the generated CAs.
                      Defaults to false.
                    nullable: true
                    type: boolean
                  defragJob:
                    description: A CronJob that defragments the members with etcd-defrag. It is off by default.
                    nullable: true
                    properties:
                      enabled:
                        description: If true, Trefoil creates the CronJob. Defaults to false.
                        nullable: true
                        type: boolean
                      image:
                        description: The etcd-defrag image. Defaults to ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                        nullable: true
                        type: string
                      rule:
                        description: >-
                          The etcd-defrag rule that decides whether a member is defragmented; dbQuota is
                          the quota in force. Defaults to "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse >
                          200*1024*1024".
                        nullable: true
                        type: string
                      schedule:
                        description: When the job runs, in cron format. Defaults to "0 12 * * *", daily at 12:00.
                        nullable: true
                        type: string
                    type: object
                  image:
                    description: >-
                      The etcd image with its tag, from version 3.4 to 3.7. By default the Cluster
                      keeps the image it started with.
                    nullable: true
                    type: string
                  members:
                    allOf:
                    - enum:
                      - 0
                      - 1
                      - 3
                      - 5
                      - 7
                    description: "The number of etcd members: 1, 3, 5 or 7. By default etcd grows with spec.replicas, rounded up to an odd number and at most 7, and never shrinks. With 0, it also stops while spec.replicas is 0, and keeps its claims."
                    format: int32
                    nullable: true
                    type: integer
                  persistence:
                    description: The size and storage class of each member's claim.
                    nullable: true
                    properties:
                      size:
                        description: >-
                          The size of the claim. Defaults to 1Gi. It can be raised in place if the
                          storage class allows expansion.
                        nullable: true
                        x-kubernetes-int-or-string: true
                      storageClass:
                        description: >-
                          The storage class of the claim; by default, the cluster's default class. For
                          etcd, a change applies only to new claims and to claims that never got a volume.
                        nullable: true
                        type: string
                    type: object
                  resources:
                    description: The resource requests and limits of the etcd container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              externalAddress:
                description: >-
                  The host name or IP address, without a port, at which workers and users reach
                  the API server. By default it is the address of the Service, its load balancer or
                  a node, depending on service.type.
                nullable: true
                type: string
              image:
                default: quay.io/k0sproject/k0s
                description: >-
                  The k0s image, without a tag but optionally with a digest. Defaults to
                  quay.io/k0sproject/k0s.
                type: string
              ingress:
                description: >-
                  Exposes the control plane through a shared proxy that routes by SNI and passes
                  TLS through.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: >-
                      Annotations of the Ingress or the TLSRoutes, such as the one that turns on TLS
                      passthrough.
                    nullable: true
                    type: object
                  apiHost:
                    description: The DNS name at which users and workers reach the API server.
                    maxLength: 253
                    type: string
                  className:
                    description: The name of the IngressClass that serves the Ingress.
                    nullable: true
                    type: string
                  deploy:
                    description: Whether Trefoil creates the Ingress. Defaults to true.
                    nullable: true
                    type: boolean
                  gateway:
                    description: Makes Trefoil create two Gateway API TLSRoutes instead of an Ingress.
                    nullable: true
                    properties:
                      parentRefs:
                        description: >-
                          From 1 to 32 Gateways with a Passthrough listener, each given by `name`,
                          `namespace` and `sectionName`.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 32
                        minItems: 1
                        type: array
                    required:
                    - parentRefs
                    type: object
                  konnectivityHost:
                    description: >-
                      The DNS name at which the konnectivity agents on the workers reach the control
                      plane.
                    maxLength: 253
                    type: string
                  port:
                    description: The port on which the shared proxy listens. Defaults to 443.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  proxyImage:
                    description: >-
                      The HAProxy image through which the hosted cluster's pods reach their API
                      server.
                    nullable: true
                    type: string
                required:
                - apiHost
                - konnectivityHost
                type: object
              k0sConfig:
                description: >-
                  A k0s ClusterConfig of up to 100 KiB. Trefoil sets the API address and port,
                  konnectivity port and storage.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kineDataSourceSecretName:
                description: >-
                  The v1beta1 spelling of storage.kine.dataSourceSecretName. Setting it selects
                  kine.
                maxLength: 253
                nullable: true
                type: string
              kineDataSourceURL:
                description: The v1beta1 spelling of storage.kine.dataSourceURL. Setting it selects kine.
                maxLength: 4096
                nullable: true
                type: string
              kubeconfigRef:
                description: The v1beta1 spelling of remoteHostCluster.kubeconfigRef.
                nullable: true
                properties:
                  key:
                    default: value
                    description: The key of the kubeconfig in the Secret. Defaults to value.
                    maxLength: 253
                    type: string
                  name:
                    description: The name of the Secret.
                    maxLength: 253
                    type: string
                  namespace:
                    description: The namespace of the Secret, which must be this object's own.
                    maxLength: 63
                    nullable: true
                    type: string
                required:
                - name
                type: object
              kubeconfigSecretMetadata:
                description: Labels and annotations for the kubeconfig Secret.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Annotations to add.
                    nullable: true
                    type: object
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels to add.
                    nullable: true
                    type: object
                type: object
              manifests:
                description: Up to 128 pod volumes whose *.yaml files k0s applies to the hosted cluster.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              monitoring:
                description: Sidecars that serve the control plane's metrics on port 8090.
                nullable: true
                properties:
                  enabled:
                    description: If true, the control-plane pods get the metrics sidecars. Defaults to false.
                    nullable: true
                    type: boolean
                  prometheusImage:
                    description: >-
                      The image of the Prometheus sidecar, with its tag. `trefoil images` prints the
                      default.
                    nullable: true
                    type: string
                  proxyImage:
                    description: >-
                      The image of the nginx sidecar, with its tag. `trefoil images` prints the
                      default.
                    nullable: true
                    type: string
                type: object
              mounts:
                description: >-
                  Up to 128 extra volumes for the k0s container, each with `path`, `readOnly` and
                  a pod's volume source.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              networkPolicy:
                description: Closes etcd, NATS, the join API and the metrics sidecar to other pods.
                nullable: true
                properties:
                  enabled:
                    description: >-
                      If true, only the API server's port and konnectivity's are open to all. The
                      other ports admit Trefoil, its Jobs and the Cluster's own pods. Defaults to the
                      operator's setting, which is false.
                    nullable: true
                    type: boolean
                type: object
              patches:
                description: >-
                  Up to 64 patches to the objects that Trefoil creates, applied in order. Secrets
                  cannot be patched.
                items:
                  description: A patch to the generated objects of one kind and component.
                  properties:
                    patch:
                      description: The change to make.
                      properties:
                        content:
                          description: The patch, as up to 64 KiB of YAML or JSON.
                          maxLength: 65536
                          type: string
                        type:
                          description: "The format of the patch: json (RFC 6902), merge (RFC 7386) or strategic."
                          enum:
                          - json
                          - merge
                          - strategic
                          type: string
                      required:
                      - content
                      - type
                      type: object
                    target:
                      description: Selects the generated objects to patch.
                      properties:
                        component:
                          description: >-
                            The app.kubernetes.io/component label of the objects to patch, such as
                            control-plane or etcd.
                          type: string
                        kind:
                          description: The kind of the objects to patch, such as StatefulSet.
                          type: string
                      required:
                      - component
                      - kind
                      type: object
                  required:
                  - patch
                  - target
                  type: object
                maxItems: 64
                nullable: true
                type: array
              persistence:
                description: >-
                  The volume for k0s's data directory. It needs to be persistent only if it holds
                  a SQLite database.
                nullable: true
                properties:
                  autoDeletePVCs:
                    description: If true, deleting the Cluster also deletes these claims. Defaults to false.
                    nullable: true
                    type: boolean
                  hostPath:
                    description: The directory on the node. Required when type is hostPath.
                    nullable: true
                    type: string
                  persistentVolumeClaim:
                    description: The `metadata` and `spec` of each pod's claim. Required when type is pvc.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: "The kind of volume: emptyDir, hostPath or pvc. By default a new Cluster on SQLite gets a claim of 1Gi, and any other Cluster gets an emptyDir."
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: persistentVolumeClaim is required for type pvc
                  rule: self.?type.orValue('') != 'pvc' || has(self.persistentVolumeClaim)
                - message: hostPath is required for type hostPath
                  rule: self.?type.orValue('') != 'hostPath' || self.?hostPath.orValue('') != ''
              remoteHostCluster:
                description: >-
                  Runs the control plane in another cluster, which needs Trefoil too. It cannot
                  be added or removed later.
                nullable: true
                properties:
                  kubeconfigRef:
                    description: >-
                      The Secret with a kubeconfig for the host. It may name new credentials later,
                      but not another host.
                    nullable: true
                    properties:
                      key:
                        default: value
                        description: The key of the kubeconfig in the Secret. Defaults to value.
                        maxLength: 253
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        type: string
                      namespace:
                        description: The namespace of the Secret, which must be this object's own.
                        maxLength: 63
                        nullable: true
                        type: string
                    required:
                    - name
                    type: object
                type: object
              replicas:
                default: 1
                description: >-
                  The number of control-plane pods. Defaults to 1. Scaling to 0 stops the control
                  plane and keeps its data.
                format: int32
                minimum: 0
                type: integer
              resources:
                description: >-
                  The resource requests and limits of the k0s container. By default it has small
                  requests.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restoreFrom:
                description: >-
                  The backup that a new Cluster starts from. It is read only while the Cluster
                  has no data.
                nullable: true
                properties:
                  backup:
                    description: The name of the backup. Defaults to latest, the newest verified backup.
                    maxLength: 128
                    nullable: true
                    type: string
                  cluster:
                    description: The name of the Cluster that was backed up. Defaults to this Cluster's name.
                    maxLength: 63
                    nullable: true
                    pattern: ^[-a-z0-9]*$
                    type: string
                  identitySecretName:
                    description: >-
                      The name of a Secret that holds, under any key, an age identity to decrypt the
                      backup.
                    maxLength: 253
                    nullable: true
                    type: string
                  keys:
                    allOf:
                    - enum:
                      - Keep
                    description: "Set Keep to move a Cluster: it gets the source's CA and keys, so credentials for either Cluster work on both. By default a Cluster with another name or namespace is a clone with keys of its own."
                    nullable: true
                    type: string
                  namespace:
                    description: >-
                      The namespace of the Cluster that was backed up. Defaults to this Cluster's
                      namespace.
                    maxLength: 63
                    nullable: true
                    type: string
                  store:
                    description: >-
                      The store that holds the backup. Set exactly one of s3 and
                      persistentVolumeClaim.
                    properties:
                      persistentVolumeClaim:
                        description: >-
                          A claim in the Cluster's namespace. Backups on it do not survive the loss of
                          the management cluster.
                        nullable: true
                        properties:
                          claimName:
                            description: The name of the PersistentVolumeClaim, which must already exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket on any S3-compatible server.
                        nullable: true
                        properties:
                          addressing:
                            allOf:
                            - enum:
                              - Path
                              - VirtualHost
                            description: >-
                              Path, the default, puts the bucket's name in the URL's path. VirtualHost puts
                              it in front of the host name.
                            nullable: true
                            type: string
                          bucket:
                            description: The name of the bucket, which must already exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: >-
                              The server's URL without the bucket, such as
                              https://s3.eu-west-1.amazonaws.com. It may have a path.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: >-
                              A folder in the bucket, which several Clusters can share. Leading and trailing
                              slashes make no difference.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: >-
                              The bucket's region. By default it is read from the endpoint for AWS,
                              Backblaze, Oracle, OVHcloud, Scaleway and Wasabi, and is us-east-1 for any other host.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: >-
                              The name of a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                              optionally AWS_SESSION_TOKEN and a ca.crt for a private CA or self-signed
                              certificate. Required unless webIdentity is set.
                            maxLength: 253
                            minLength: 1
                            nullable: true
                            type: string
                          webIdentity:
                            description: >-
                              A role to assume with a service account's token, instead of using access keys
                              from the Secret.
                            nullable: true
                            properties:
                              roleARN:
                                description: >-
                                  The ARN of the role. The role must trust the service account for the audience
                                  sts.amazonaws.com.
                                maxLength: 2048
                                minLength: 1
                                type: string
                              serviceAccountName:
                                description: >-
                                  The name of a service account in the Cluster's namespace. It needs no
                                  permissions in Kubernetes.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - roleARN
                            - serviceAccountName
                            type: object
                        required:
                        - bucket
                        - endpoint
                        type: object
                        x-kubernetes-validations:
                        - message: set secretName or webIdentity; the node's own identity is never used
                          rule: has(self.secretName) || has(self.webIdentity)
                    type: object
                    x-kubernetes-validations:
                    - message: set either s3 or persistentVolumeClaim
                      rule: has(self.s3) != has(self.persistentVolumeClaim)
                required:
                - store
                type: object
              service:
                description: The Service in front of the API server.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Extra annotations of the Service.
                    nullable: true
                    type: object
                  apiPort:
                    description: >-
                      The API server's port, which for NodePort is also the node port. Defaults to
                      30443, or to a free node port if 30443 is taken.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  externalTrafficPolicy:
                    allOf:
                    - enum:
                      - Cluster
                      - Local
                    description: >-
                      The Service's externalTrafficPolicy, Cluster or Local, used when type is
                      NodePort or LoadBalancer.
                    nullable: true
                    type: string
                  konnectivityPort:
                    description: >-
                      The port for konnectivity agents, which for NodePort is also the node port.
                      Defaults to 30132, or to a free node port if 30132 is taken.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Extra labels of the Service.
                    nullable: true
                    type: object
                  loadBalancerClass:
                    description: The Service's loadBalancerClass, used when type is LoadBalancer.
                    nullable: true
                    type: string
                  type:
                    default: ClusterIP
                    description: "The type of the Service: ClusterIP (the default), NodePort or LoadBalancer."
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              serviceAccount:
                description: The name of the service account of the control-plane and etcd pods.
                nullable: true
                type: string
              storage:
                description: >-
                  Where the hosted cluster keeps its objects. By default it gets an etcd of its
                  own.
                nullable: true
                properties:
                  etcd:
                    description: Settings for the Cluster's own etcd, used when type is etcd.
                    nullable: true
                    properties:
                      args:
                        description: >-
                          Up to 256 extra etcd flags, each written as --flag=value, which override
                          Trefoil's and pass through no shell. Flags that set a member's name, directories,
                          configuration file or initial cluster are refused.
                        items:
                          type: string
                        maxItems: 256
                        nullable: true
                        type: array
                      autoDeletePVCs:
                        description: >-
                          If true, deleting the Cluster also deletes etcd's claims and the generated CAs.
                          Defaults to false.
                        nullable: true
                        type: boolean
                      defragJob:
                        description: A CronJob that defragments the members with etcd-defrag. It is off by default.
                        nullable: true
                        properties:
                          enabled:
                            description: If true, Trefoil creates the CronJob. Defaults to false.
                            nullable: true
                            type: boolean
                          image:
                            description: The etcd-defrag image. Defaults to ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                            nullable: true
                            type: string
                          rule:
                            description: >-
                              The etcd-defrag rule that decides whether a member is defragmented; dbQuota is
                              the quota in force. Defaults to "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse >
                              200*1024*1024".
                            nullable: true
                            type: string
                          schedule:
                            description: When the job runs, in cron format. Defaults to "0 12 * * *", daily at 12:00.
                            nullable: true
                            type: string
                        type: object
                      image:
                        description: >-
                          The etcd image with its tag, from version 3.4 to 3.7. By default the Cluster
                          keeps the image it started with.
                        nullable: true
                        type: string
                      members:
                        allOf:
                        - enum:
                          - 0
                          - 1
                          - 3
                          - 5
                          - 7
                        description: "The number of etcd members: 1, 3, 5 or 7. By default etcd grows with spec.replicas, rounded up to an odd number and at most 7, and never shrinks. With 0, it also stops while spec.replicas is 0, and keeps its claims."
                        format: int32
                        nullable: true
                        type: integer
                      persistence:
                        description: The size and storage class of each member's claim.
                        nullable: true
                        properties:
                          size:
                            description: >-
                              The size of the claim. Defaults to 1Gi. It can be raised in place if the
                              storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: >-
                              The storage class of the claim; by default, the cluster's default class. For
                              etcd, a change applies only to new claims and to claims that never got a volume.
                            nullable: true
                            type: string
                        type: object
                      resources:
                        description: The resource requests and limits of the etcd container.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  kine:
                    description: >-
                      The SQL database, used when type is kine. Without a data source, kine uses
                      SQLite, which allows one replica.
                    nullable: true
                    properties:
                      dataSourceSecretName:
                        description: >-
                          The name of a Secret with the data source under K0SMOTRON_KINE_DATASOURCE_URL.
                          It overrides dataSourceURL.
                        maxLength: 253
                        nullable: true
                        type: string
                      dataSourceURL:
                        description: >-
                          The data source, such as postgres://host/db. It is copied into a ConfigMap, so
                          use dataSourceSecretName if it holds a password.
                        maxLength: 4096
                        nullable: true
                        type: string
                    type: object
                  nats:
                    description: >-
                      Settings for the embedded NATS server, used when type is nats. It is
                      experimental and allows one replica.
                    nullable: true
                    properties:
                      persistence:
                        description: The claim on which the control-plane pod keeps the NATS data.
                        nullable: true
                        properties:
                          size:
                            description: >-
                              The size of the claim. Defaults to 1Gi. It can be raised in place if the
                              storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: >-
                              The storage class of the claim; by default, the cluster's default class. For
                              etcd, a change applies only to new claims and to claims that never got a volume.
                            nullable: true
                            type: string
                        type: object
                    type: object
                  type:
                    allOf:
                    - enum:
                      - etcd
                      - kine
                      - nats
                    description: "The kind of data store: etcd (the default), kine or nats. It cannot change."
                    nullable: true
                    type: string
                type: object
              topologySpreadConstraints:
                description: Topology spread constraints of the control-plane and etcd pods.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              version:
                description: >-
                  The k0s version, written as v1.35.7, v1.35.7+k0s.0 or v1.35.7-k0s.0. If it is
                  left out, the Cluster stays on the version that last ran. Downgrades, skipped
                  minor versions and tags such as v1.35 are refused.
                nullable: true
                type: string
            type: object
            x-kubernetes-validations:
            - message: "storage.type cannot change: the control plane would start with no data"
              rule: >-
                (self.?kineDataSourceURL.orValue('') == '' &&
                self.?kineDataSourceSecretName.orValue('') == '' && self.?storage.?type.orValue('etcd') == 'etcd') ==
                (oldSelf.?kineDataSourceURL.orValue('') == '' &&
                oldSelf.?kineDataSourceSecretName.orValue('') == '' && oldSelf.?storage.?type.orValue('etcd') == 'etcd')
            - message: "replicas must be 0 or 1 on SQLite: each replica would keep a database of its own"
              rule: "self.?replicas.orValue(1) <= 1 || self.?kineDataSourceSecretName.orValue('') != '' || self.?storage.?kine.?dataSourceSecretName.orValue('') != '' || (self.?kineDataSourceURL.orValue('') != '' ? !self.kineDataSourceURL.startsWith('sqlite:') : self.?storage.?type.orValue('etcd') != 'kine' || (self.?storage.?kine.?dataSourceURL.orValue('') != '' && !self.storage.kine.dataSourceURL.startsWith('sqlite:')))"
            - message: "remoteHostCluster cannot be added or removed: the control plane would start anew, without its data"
              rule: >-
                (self.?kubeconfigRef.?name.hasValue() ||
                self.?remoteHostCluster.?kubeconfigRef.?name.hasValue()) == (oldSelf.?kubeconfigRef.?name.hasValue() ||
                oldSelf.?remoteHostCluster.?kubeconfigRef.?name.hasValue())
          status:
            default:
              observedGeneration: -1
            description: The observed state of the control plane.
            properties:
              backup:
                description: >-
                  The last successful backup, the next scheduled backup, and the contents of the
                  store.
                properties:
                  lastRequest:
                    description: >-
                      The last value of trefoil.dev/backup-requested whose backup has ended. The
                      BackedUp condition has the result.
                    type: string
                  name:
                    description: The name of the last successful backup, as a restore refers to it.
                    type: string
                  nextTime:
                    description: When the next scheduled backup is due.
                    format: date-time
                    type: string
                  sizeBytes:
                    description: The size of the last successful backup, in bytes.
                    format: int64
                    type: integer
                  store:
                    description: >-
                      The backups found under the Cluster's name and namespace when the store was
                      last listed. Each backup lists the store, and so does a new value of the annotation
                      trefoil.dev/list-requested.
                    properties:
                      backups:
                        description: The names of the backups, newest first.
                        items:
                          type: string
                        type: array
                      failure:
                        description: Why the last listing failed, if it did.
                        type: string
                      lastRequest:
                        description: The last value of trefoil.dev/list-requested whose listing has ended.
                        type: string
                      omitted:
                        description: How many older backups are left out of the list.
                        format: int32
                        type: integer
                      time:
                        description: When the store was listed.
                        format: date-time
                        type: string
                      unverified:
                        description: The listed backups that were never verified. A restore of latest skips them.
                        items:
                          type: string
                        type: array
                    type: object
                  time:
                    description: >-
                      When the last successful backup started. It holds every write made before that
                      time.
                    format: date-time
                    type: string
                type: object
              caKeyIDs:
                description: >-
                  The IDs of the CAs that the kubeconfig Secret trusts. There are two during a
                  rotation.
                items:
                  type: string
                type: array
              certificatesExpireAt:
                description: The earliest expiry time among the certificates in the Cluster's Secrets.
                format: date-time
                type: string
              clusterID:
                description: >-
                  The UID of the hosted cluster's namespace kube-system, once its API server has
                  answered.
                type: string
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deprecated:
                description: The status fields of v1beta1, in the place where v1beta2 clients look for them.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      ready:
                        description: Whether every replica is ready. Prefer the Available condition.
                        type: boolean
                      reconciliationStatus:
                        description: >-
                          How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                          conditions.
                        type: string
                    type: object
                type: object
              endpoint:
                description: The URL of the hosted API server, as written in the kubeconfig Secret.
                type: string
              host:
                description: The cluster that runs the control plane, if spec.remoteHostCluster names one.
                properties:
                  clusterUID:
                    description: The UID of the Cluster in the host.
                    type: string
                  id:
                    description: >-
                      The UID of the host's namespace kube-system, by which Trefoil tells one host
                      from another.
                    type: string
                  server:
                    description: The URL of the host's API server.
                    type: string
                required:
                - id
                - server
                type: object
              kubeconfigHash:
                description: A hash that changes with the content of the kubeconfig Secret.
                type: string
              lastRestore:
                description: An identifier that changes each time a ClusterRestore replaces the data.
                type: string
              leaseNamespace:
                description: "In a remote host: the namespace of the Lease by which the management cluster sees that the Trefoil here runs."
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              ready:
                description: Whether every replica is ready. Prefer the Available condition.
                type: boolean
              readyReplicas:
                description: The number of control-plane pods that are ready.
                format: int32
                type: integer
              reconciliationStatus:
                description: >-
                  How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                  conditions.
                type: string
              replicas:
                description: The number of control-plane pods that exist.
                format: int32
                type: integer
              selector:
                description: The label selector of the control-plane pods.
                type: string
              serviceAccountKeyID:
                description: The ID of the key with which all API servers last signed service-account tokens.
                type: string
              updatedReplicas:
                description: The number of control-plane pods that run the current spec.
                format: int32
                type: integer
              version:
                description: The k0s version that the control plane is set to run.
                type: string
              versions:
                description: The k0s versions that have served from the present pods, oldest first.
                items:
                  description: A version that control-plane pods run.
                  properties:
                    replicas:
                      description: The number of pods that run it.
                      format: int32
                      type: integer
                    version:
                      description: The k0s version.
                      type: string
                  required:
                  - replicas
                  - version
                  type: object
                type: array
              workers:
                description: The hosted cluster's Nodes, while its API server answers.
                properties:
                  ready:
                    description: The number of Nodes that are ready.
                    format: int32
                    type: integer
                  total:
                    description: The number of Nodes.
                    format: int32
                    type: integer
                required:
                - ready
                - total
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: AVAILABLE
      type: string
    - jsonPath: .status.readyReplicas
      name: READY
      type: integer
    - jsonPath: .status.updatedReplicas
      name: UP-TO-DATE
      type: integer
    - jsonPath: .status.version
      name: VERSION
      type: string
    - jsonPath: .status.endpoint
      name: ENDPOINT
      type: string
    - jsonPath: .status.backup.time
      name: BACKUP
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Kubernetes control plane that runs as k0s pods in this cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                pattern: ^[-a-z0-9]+$
                type: string
            type: object
          spec:
            default:
              service:
                type: NodePort
            description: The control plane to run.
            properties:
              audit:
                description: >-
                  Writes the API server's audit log to the standard output of the container
                  audit-log. By default there is none.
                nullable: true
                properties:
                  level:
                    allOf:
                    - enum:
                      - Metadata
                      - Request
                      - RequestResponse
                    description: "Logs every request at this level: Metadata, Request or RequestResponse. The content of Secrets, ConfigMaps and tokens is never logged."
                    nullable: true
                    type: string
                  policyConfigMapName:
                    description: >-
                      The name of a ConfigMap that holds an audit Policy, under the key policy.yaml
                      or under its only key.
                    maxLength: 253
                    nullable: true
                    type: string
                type: object
              backup:
                description: >-
                  Backs up etcd and the Cluster's keys, on a schedule or on request. By default
                  no backups are taken.
                nullable: true
                properties:
                  ageRecipients:
                    description: >-
                      Up to 32 age public keys that backups are encrypted to, either all X25519 or
                      all post-quantum. Required unless unencrypted is true.
                    items:
                      type: string
                    maxItems: 32
                    nullable: true
                    type: array
                  keep:
                    description: >-
                      How many of this Cluster's verified backups stay in the store, including
                      requested ones. Defaults to 14.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  schedule:
                    description: >-
                      When to take backups, in a CronJob's format. A missed run is made up for once.
                      Without a schedule, backups are taken only on request, by `kubectl trefoil
                      backup` or the annotation trefoil.dev/backup-requested.
                    maxLength: 256
                    nullable: true
                    type: string
                  store:
                    description: Where the backups are stored. Set exactly one of s3 and persistentVolumeClaim.
                    properties:
                      persistentVolumeClaim:
                        description: >-
                          A claim in the Cluster's namespace. Backups on it do not survive the loss of
                          the management cluster.
                        nullable: true
                        properties:
                          claimName:
                            description: The name of the PersistentVolumeClaim, which must already exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket on any S3-compatible server.
                        nullable: true
                        properties:
                          addressing:
                            allOf:
                            - enum:
                              - Path
                              - VirtualHost
                            description: >-
                              Path, the default, puts the bucket's name in the URL's path. VirtualHost puts
                              it in front of the host name.
                            nullable: true
                            type: string
                          bucket:
                            description: The name of the bucket, which must already exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: >-
                              The server's URL without the bucket, such as
                              https://s3.eu-west-1.amazonaws.com. It may have a path.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: >-
                              A folder in the bucket, which several Clusters can share. Leading and trailing
                              slashes make no difference.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: >-
                              The bucket's region. By default it is read from the endpoint for AWS,
                              Backblaze, Oracle, OVHcloud, Scaleway and Wasabi, and is us-east-1 for any other host.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: >-
                              The name of a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                              optionally AWS_SESSION_TOKEN and a ca.crt for a private CA or self-signed
                              certificate. Required unless webIdentity is set.
                            maxLength: 253
                            minLength: 1
                            nullable: true
                            type: string
                          webIdentity:
                            description: >-
                              A role to assume with a service account's token, instead of using access keys
                              from the Secret.
                            nullable: true
                            properties:
                              roleARN:
                                description: >-
                                  The ARN of the role. The role must trust the service account for the audience
                                  sts.amazonaws.com.
                                maxLength: 2048
                                minLength: 1
                                type: string
                              serviceAccountName:
                                description: >-
                                  The name of a service account in the Cluster's namespace. It needs no
                                  permissions in Kubernetes.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - roleARN
                            - serviceAccountName
                            type: object
                        required:
                        - bucket
                        - endpoint
                        type: object
                        x-kubernetes-validations:
                        - message: set secretName or webIdentity; the node's own identity is never used
                          rule: has(self.secretName) || has(self.webIdentity)
                    type: object
                    x-kubernetes-validations:
                    - message: set either s3 or persistentVolumeClaim
                      rule: has(self.s3) != has(self.persistentVolumeClaim)
                  suspend:
                    description: >-
                      If true, stops the schedule. Requested backups and retries of a failed backup
                      still run. Defaults to false.
                    nullable: true
                    type: boolean
                  timeZone:
                    description: The schedule's time zone, such as Europe/Berlin. Defaults to UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                  unencrypted:
                    description: >-
                      If true, backups are not encrypted, so anyone who can read the store can take
                      over the hosted cluster.
                    nullable: true
                    type: boolean
                required:
                - store
                type: object
                x-kubernetes-validations:
                - message: "set either ageRecipients or unencrypted: true; a backup holds the cluster's CA and every Secret"
                  rule: >-
                    (has(self.ageRecipients) && size(self.ageRecipients) > 0) !=
                    (has(self.unencrypted) && self.unencrypted)
              certificateRefs:
                description: >-
                  Up to 16 Secrets with your own `tls.crt` and `tls.key`. Trefoil generates the
                  types that are not listed.
                items:
                  description: A Secret with `tls.crt` and `tls.key`, in the Cluster's namespace.
                  properties:
                    name:
                      description: >-
                        The name of the Secret, in the Cluster's namespace. Defaults to
                        <cluster>-<type>.
                      nullable: true
                      type: string
                    type:
                      description: What the certificate and key are used for.
                      enum:
                      - ca
                      - sa
                      - proxy
                      - etcd
                      - apiserver-etcd-client
                      - etcd-peer
                      - etcd-server
                      type: string
                  required:
                  - type
                  type: object
                maxItems: 16
                nullable: true
                type: array
              controlPlaneFlags:
                description: >-
                  Up to 256 extra arguments for `k0s controller`, such as --flag=value. They pass
                  through no shell.
                items:
                  type: string
                maxItems: 256
                nullable: true
                type: array
              controllerPlaneFlags:
                description: The v1beta1 spelling of controlPlaneFlags.
                items:
                  type: string
                maxItems: 256
                nullable: true
                type: array
              encryption:
                description: >-
                  Encrypts the hosted cluster's Secrets at rest. By default they are stored as
                  they are.
                nullable: true
                properties:
                  enabled:
                    description: >-
                      If true, Secrets are stored encrypted, under a key that Trefoil keeps with the
                      CAs and in backups. Turning it on or off rewrites the existing Secrets. Defaults
                      to false.
                    nullable: true
                    type: boolean
                type: object
              etcd:
                description: The v1beta1 spelling of storage.etcd.
                nullable: true
                properties:
                  args:
                    description: >-
                      Up to 256 extra etcd flags, each written as --flag=value, which override
                      Trefoil's and pass through no shell. Flags that set a member's name, directories,
                      configuration file or initial cluster are refused.
                    items:
                      type: string
                    maxItems: 256
                    nullable: true
                    type: array
                  autoDeletePVCs:
                    description: >-
                      If true, deleting the Cluster also deletes etcd's claims and the generated CAs.
                      Defaults to false.
                    nullable: true
                    type: boolean
                  defragJob:
                    description: A CronJob that defragments the members with etcd-defrag. It is off by default.
                    nullable: true
                    properties:
                      enabled:
                        description: If true, Trefoil creates the CronJob. Defaults to false.
                        nullable: true
                        type: boolean
                      image:
                        description: The etcd-defrag image. Defaults to ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                        nullable: true
                        type: string
                      rule:
                        description: >-
                          The etcd-defrag rule that decides whether a member is defragmented; dbQuota is
                          the quota in force. Defaults to "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse >
                          200*1024*1024".
                        nullable: true
                        type: string
                      schedule:
                        description: When the job runs, in cron format. Defaults to "0 12 * * *", daily at 12:00.
                        nullable: true
                        type: string
                    type: object
                  image:
                    description: >-
                      The etcd image with its tag, from version 3.4 to 3.7. By default the Cluster
                      keeps the image it started with.
                    nullable: true
                    type: string
                  members:
                    allOf:
                    - enum:
                      - 0
                      - 1
                      - 3
                      - 5
                      - 7
                    description: "The number of etcd members: 1, 3, 5 or 7. By default etcd grows with spec.replicas, rounded up to an odd number and at most 7, and never shrinks. With 0, it also stops while spec.replicas is 0, and keeps its claims."
                    format: int32
                    nullable: true
                    type: integer
                  persistence:
                    description: The size and storage class of each member's claim.
                    nullable: true
                    properties:
                      size:
                        description: >-
                          The size of the claim. Defaults to 1Gi. It can be raised in place if the
                          storage class allows expansion.
                        nullable: true
                        x-kubernetes-int-or-string: true
                      storageClass:
                        description: >-
                          The storage class of the claim; by default, the cluster's default class. For
                          etcd, a change applies only to new claims and to claims that never got a volume.
                        nullable: true
                        type: string
                    type: object
                  resources:
                    description: The resource requests and limits of the etcd container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              externalAddress:
                description: >-
                  The host name or IP address, without a port, at which workers and users reach
                  the API server. By default it is the address of the Service, its load balancer or
                  a node, depending on service.type.
                nullable: true
                type: string
              image:
                default: quay.io/k0sproject/k0s
                description: >-
                  The k0s image, without a tag but optionally with a digest. Defaults to
                  quay.io/k0sproject/k0s.
                type: string
              ingress:
                description: >-
                  Exposes the control plane through a shared proxy that routes by SNI and passes
                  TLS through.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: >-
                      Annotations of the Ingress or the TLSRoutes, such as the one that turns on TLS
                      passthrough.
                    nullable: true
                    type: object
                  apiHost:
                    description: The DNS name at which users and workers reach the API server.
                    maxLength: 253
                    type: string
                  className:
                    description: The name of the IngressClass that serves the Ingress.
                    nullable: true
                    type: string
                  deploy:
                    description: Whether Trefoil creates the Ingress. Defaults to true.
                    nullable: true
                    type: boolean
                  gateway:
                    description: Makes Trefoil create two Gateway API TLSRoutes instead of an Ingress.
                    nullable: true
                    properties:
                      parentRefs:
                        description: >-
                          From 1 to 32 Gateways with a Passthrough listener, each given by `name`,
                          `namespace` and `sectionName`.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 32
                        minItems: 1
                        type: array
                    required:
                    - parentRefs
                    type: object
                  konnectivityHost:
                    description: >-
                      The DNS name at which the konnectivity agents on the workers reach the control
                      plane.
                    maxLength: 253
                    type: string
                  port:
                    description: The port on which the shared proxy listens. Defaults to 443.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  proxyImage:
                    description: >-
                      The HAProxy image through which the hosted cluster's pods reach their API
                      server.
                    nullable: true
                    type: string
                required:
                - apiHost
                - konnectivityHost
                type: object
              k0sConfig:
                description: >-
                  A k0s ClusterConfig of up to 100 KiB. Trefoil sets the API address and port,
                  konnectivity port and storage.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kineDataSourceSecretName:
                description: >-
                  The v1beta1 spelling of storage.kine.dataSourceSecretName. Setting it selects
                  kine.
                maxLength: 253
                nullable: true
                type: string
              kineDataSourceURL:
                description: The v1beta1 spelling of storage.kine.dataSourceURL. Setting it selects kine.
                maxLength: 4096
                nullable: true
                type: string
              kubeconfigRef:
                description: The v1beta1 spelling of remoteHostCluster.kubeconfigRef.
                nullable: true
                properties:
                  key:
                    default: value
                    description: The key of the kubeconfig in the Secret. Defaults to value.
                    maxLength: 253
                    type: string
                  name:
                    description: The name of the Secret.
                    maxLength: 253
                    type: string
                  namespace:
                    description: The namespace of the Secret, which must be this object's own.
                    maxLength: 63
                    nullable: true
                    type: string
                required:
                - name
                type: object
              kubeconfigSecretMetadata:
                description: Labels and annotations for the kubeconfig Secret.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Annotations to add.
                    nullable: true
                    type: object
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels to add.
                    nullable: true
                    type: object
                type: object
              manifests:
                description: Up to 128 pod volumes whose *.yaml files k0s applies to the hosted cluster.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              monitoring:
                description: Sidecars that serve the control plane's metrics on port 8090.
                nullable: true
                properties:
                  enabled:
                    description: If true, the control-plane pods get the metrics sidecars. Defaults to false.
                    nullable: true
                    type: boolean
                  prometheusImage:
                    description: >-
                      The image of the Prometheus sidecar, with its tag. `trefoil images` prints the
                      default.
                    nullable: true
                    type: string
                  proxyImage:
                    description: >-
                      The image of the nginx sidecar, with its tag. `trefoil images` prints the
                      default.
                    nullable: true
                    type: string
                type: object
              mounts:
                description: >-
                  Up to 128 extra volumes for the k0s container, each with `path`, `readOnly` and
                  a pod's volume source.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              networkPolicy:
                description: Closes etcd, NATS, the join API and the metrics sidecar to other pods.
                nullable: true
                properties:
                  enabled:
                    description: >-
                      If true, only the API server's port and konnectivity's are open to all. The
                      other ports admit Trefoil, its Jobs and the Cluster's own pods. Defaults to the
                      operator's setting, which is false.
                    nullable: true
                    type: boolean
                type: object
              patches:
                description: >-
                  Up to 64 patches to the objects that Trefoil creates, applied in order. Secrets
                  cannot be patched.
                items:
                  description: A patch to the generated objects of one kind and component.
                  properties:
                    patch:
                      description: The change to make.
                      properties:
                        content:
                          description: The patch, as up to 64 KiB of YAML or JSON.
                          maxLength: 65536
                          type: string
                        type:
                          description: "The format of the patch: json (RFC 6902), merge (RFC 7386) or strategic."
                          enum:
                          - json
                          - merge
                          - strategic
                          type: string
                      required:
                      - content
                      - type
                      type: object
                    target:
                      description: Selects the generated objects to patch.
                      properties:
                        component:
                          description: >-
                            The app.kubernetes.io/component label of the objects to patch, such as
                            control-plane or etcd.
                          type: string
                        kind:
                          description: The kind of the objects to patch, such as StatefulSet.
                          type: string
                      required:
                      - component
                      - kind
                      type: object
                  required:
                  - patch
                  - target
                  type: object
                maxItems: 64
                nullable: true
                type: array
              persistence:
                description: >-
                  The volume for k0s's data directory. It needs to be persistent only if it holds
                  a SQLite database.
                nullable: true
                properties:
                  autoDeletePVCs:
                    description: If true, deleting the Cluster also deletes these claims. Defaults to false.
                    nullable: true
                    type: boolean
                  hostPath:
                    description: The directory on the node. Required when type is hostPath.
                    nullable: true
                    type: string
                  persistentVolumeClaim:
                    description: The `metadata` and `spec` of each pod's claim. Required when type is pvc.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: "The kind of volume: emptyDir, hostPath or pvc. By default a new Cluster on SQLite gets a claim of 1Gi, and any other Cluster gets an emptyDir."
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: persistentVolumeClaim is required for type pvc
                  rule: self.?type.orValue('') != 'pvc' || has(self.persistentVolumeClaim)
                - message: hostPath is required for type hostPath
                  rule: self.?type.orValue('') != 'hostPath' || self.?hostPath.orValue('') != ''
              remoteHostCluster:
                description: >-
                  Runs the control plane in another cluster, which needs Trefoil too. It cannot
                  be added or removed later.
                nullable: true
                properties:
                  kubeconfigRef:
                    description: >-
                      The Secret with a kubeconfig for the host. It may name new credentials later,
                      but not another host.
                    nullable: true
                    properties:
                      key:
                        default: value
                        description: The key of the kubeconfig in the Secret. Defaults to value.
                        maxLength: 253
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        type: string
                      namespace:
                        description: The namespace of the Secret, which must be this object's own.
                        maxLength: 63
                        nullable: true
                        type: string
                    required:
                    - name
                    type: object
                type: object
              replicas:
                default: 1
                description: >-
                  The number of control-plane pods. Defaults to 1. Scaling to 0 stops the control
                  plane and keeps its data.
                format: int32
                minimum: 0
                type: integer
              resources:
                description: >-
                  The resource requests and limits of the k0s container. By default it has small
                  requests.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restoreFrom:
                description: >-
                  The backup that a new Cluster starts from. It is read only while the Cluster
                  has no data.
                nullable: true
                properties:
                  backup:
                    description: The name of the backup. Defaults to latest, the newest verified backup.
                    maxLength: 128
                    nullable: true
                    type: string
                  cluster:
                    description: The name of the Cluster that was backed up. Defaults to this Cluster's name.
                    maxLength: 63
                    nullable: true
                    pattern: ^[-a-z0-9]*$
                    type: string
                  identitySecretName:
                    description: >-
                      The name of a Secret that holds, under any key, an age identity to decrypt the
                      backup.
                    maxLength: 253
                    nullable: true
                    type: string
                  keys:
                    allOf:
                    - enum:
                      - Keep
                    description: "Set Keep to move a Cluster: it gets the source's CA and keys, so credentials for either Cluster work on both. By default a Cluster with another name or namespace is a clone with keys of its own."
                    nullable: true
                    type: string
                  namespace:
                    description: >-
                      The namespace of the Cluster that was backed up. Defaults to this Cluster's
                      namespace.
                    maxLength: 63
                    nullable: true
                    type: string
                  store:
                    description: >-
                      The store that holds the backup. Set exactly one of s3 and
                      persistentVolumeClaim.
                    properties:
                      persistentVolumeClaim:
                        description: >-
                          A claim in the Cluster's namespace. Backups on it do not survive the loss of
                          the management cluster.
                        nullable: true
                        properties:
                          claimName:
                            description: The name of the PersistentVolumeClaim, which must already exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket on any S3-compatible server.
                        nullable: true
                        properties:
                          addressing:
                            allOf:
                            - enum:
                              - Path
                              - VirtualHost
                            description: >-
                              Path, the default, puts the bucket's name in the URL's path. VirtualHost puts
                              it in front of the host name.
                            nullable: true
                            type: string
                          bucket:
                            description: The name of the bucket, which must already exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: >-
                              The server's URL without the bucket, such as
                              https://s3.eu-west-1.amazonaws.com. It may have a path.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: >-
                              A folder in the bucket, which several Clusters can share. Leading and trailing
                              slashes make no difference.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: >-
                              The bucket's region. By default it is read from the endpoint for AWS,
                              Backblaze, Oracle, OVHcloud, Scaleway and Wasabi, and is us-east-1 for any other host.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: >-
                              The name of a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                              optionally AWS_SESSION_TOKEN and a ca.crt for a private CA or self-signed
                              certificate. Required unless webIdentity is set.
                            maxLength: 253
                            minLength: 1
                            nullable: true
                            type: string
                          webIdentity:
                            description: >-
                              A role to assume with a service account's token, instead of using access keys
                              from the Secret.
                            nullable: true
                            properties:
                              roleARN:
                                description: >-
                                  The ARN of the role. The role must trust the service account for the audience
                                  sts.amazonaws.com.
                                maxLength: 2048
                                minLength: 1
                                type: string
                              serviceAccountName:
                                description: >-
                                  The name of a service account in the Cluster's namespace. It needs no
                                  permissions in Kubernetes.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - roleARN
                            - serviceAccountName
                            type: object
                        required:
                        - bucket
                        - endpoint
                        type: object
                        x-kubernetes-validations:
                        - message: set secretName or webIdentity; the node's own identity is never used
                          rule: has(self.secretName) || has(self.webIdentity)
                    type: object
                    x-kubernetes-validations:
                    - message: set either s3 or persistentVolumeClaim
                      rule: has(self.s3) != has(self.persistentVolumeClaim)
                required:
                - store
                type: object
              service:
                description: The Service in front of the API server.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Extra annotations of the Service.
                    nullable: true
                    type: object
                  apiPort:
                    description: >-
                      The API server's port, which for NodePort is also the node port. Defaults to
                      30443, or to a free node port if 30443 is taken.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  externalTrafficPolicy:
                    allOf:
                    - enum:
                      - Cluster
                      - Local
                    description: >-
                      The Service's externalTrafficPolicy, Cluster or Local, used when type is
                      NodePort or LoadBalancer.
                    nullable: true
                    type: string
                  konnectivityPort:
                    description: >-
                      The port for konnectivity agents, which for NodePort is also the node port.
                      Defaults to 30132, or to a free node port if 30132 is taken.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Extra labels of the Service.
                    nullable: true
                    type: object
                  loadBalancerClass:
                    description: The Service's loadBalancerClass, used when type is LoadBalancer.
                    nullable: true
                    type: string
                  type:
                    default: ClusterIP
                    description: "The type of the Service: ClusterIP (the default), NodePort or LoadBalancer."
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              serviceAccount:
                description: The name of the service account of the control-plane and etcd pods.
                nullable: true
                type: string
              storage:
                description: >-
                  Where the hosted cluster keeps its objects. By default it gets an etcd of its
                  own.
                nullable: true
                properties:
                  etcd:
                    description: Settings for the Cluster's own etcd, used when type is etcd.
                    nullable: true
                    properties:
                      args:
                        description: >-
                          Up to 256 extra etcd flags, each written as --flag=value, which override
                          Trefoil's and pass through no shell. Flags that set a member's name, directories,
                          configuration file or initial cluster are refused.
                        items:
                          type: string
                        maxItems: 256
                        nullable: true
                        type: array
                      autoDeletePVCs:
                        description: >-
                          If true, deleting the Cluster also deletes etcd's claims and the generated CAs.
                          Defaults to false.
                        nullable: true
                        type: boolean
                      defragJob:
                        description: A CronJob that defragments the members with etcd-defrag. It is off by default.
                        nullable: true
                        properties:
                          enabled:
                            description: If true, Trefoil creates the CronJob. Defaults to false.
                            nullable: true
                            type: boolean
                          image:
                            description: The etcd-defrag image. Defaults to ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                            nullable: true
                            type: string
                          rule:
                            description: >-
                              The etcd-defrag rule that decides whether a member is defragmented; dbQuota is
                              the quota in force. Defaults to "dbQuotaUsage > 0.8 || dbSize - dbSizeInUse >
                              200*1024*1024".
                            nullable: true
                            type: string
                          schedule:
                            description: When the job runs, in cron format. Defaults to "0 12 * * *", daily at 12:00.
                            nullable: true
                            type: string
                        type: object
                      image:
                        description: >-
                          The etcd image with its tag, from version 3.4 to 3.7. By default the Cluster
                          keeps the image it started with.
                        nullable: true
                        type: string
                      members:
                        allOf:
                        - enum:
                          - 0
                          - 1
                          - 3
                          - 5
                          - 7
                        description: "The number of etcd members: 1, 3, 5 or 7. By default etcd grows with spec.replicas, rounded up to an odd number and at most 7, and never shrinks. With 0, it also stops while spec.replicas is 0, and keeps its claims."
                        format: int32
                        nullable: true
                        type: integer
                      persistence:
                        description: The size and storage class of each member's claim.
                        nullable: true
                        properties:
                          size:
                            description: >-
                              The size of the claim. Defaults to 1Gi. It can be raised in place if the
                              storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: >-
                              The storage class of the claim; by default, the cluster's default class. For
                              etcd, a change applies only to new claims and to claims that never got a volume.
                            nullable: true
                            type: string
                        type: object
                      resources:
                        description: The resource requests and limits of the etcd container.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  kine:
                    description: >-
                      The SQL database, used when type is kine. Without a data source, kine uses
                      SQLite, which allows one replica.
                    nullable: true
                    properties:
                      dataSourceSecretName:
                        description: >-
                          The name of a Secret with the data source under K0SMOTRON_KINE_DATASOURCE_URL.
                          It overrides dataSourceURL.
                        maxLength: 253
                        nullable: true
                        type: string
                      dataSourceURL:
                        description: >-
                          The data source, such as postgres://host/db. It is copied into a ConfigMap, so
                          use dataSourceSecretName if it holds a password.
                        maxLength: 4096
                        nullable: true
                        type: string
                    type: object
                  nats:
                    description: >-
                      Settings for the embedded NATS server, used when type is nats. It is
                      experimental and allows one replica.
                    nullable: true
                    properties:
                      persistence:
                        description: The claim on which the control-plane pod keeps the NATS data.
                        nullable: true
                        properties:
                          size:
                            description: >-
                              The size of the claim. Defaults to 1Gi. It can be raised in place if the
                              storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: >-
                              The storage class of the claim; by default, the cluster's default class. For
                              etcd, a change applies only to new claims and to claims that never got a volume.
                            nullable: true
                            type: string
                        type: object
                    type: object
                  type:
                    allOf:
                    - enum:
                      - etcd
                      - kine
                      - nats
                    description: "The kind of data store: etcd (the default), kine or nats. It cannot change."
                    nullable: true
                    type: string
                type: object
              topologySpreadConstraints:
                description: Topology spread constraints of the control-plane and etcd pods.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              version:
                description: >-
                  The k0s version, written as v1.35.7, v1.35.7+k0s.0 or v1.35.7-k0s.0. If it is
                  left out, the Cluster stays on the version that last ran. Downgrades, skipped
                  minor versions and tags such as v1.35 are refused.
                nullable: true
                type: string
            type: object
            x-kubernetes-validations:
            - message: "storage.type cannot change: the control plane would start with no data"
              rule: >-
                (self.?kineDataSourceURL.orValue('') == '' &&
                self.?kineDataSourceSecretName.orValue('') == '' && self.?storage.?type.orValue('etcd') == 'etcd') ==
                (oldSelf.?kineDataSourceURL.orValue('') == '' &&
                oldSelf.?kineDataSourceSecretName.orValue('') == '' && oldSelf.?storage.?type.orValue('etcd') == 'etcd')
            - message: "replicas must be 0 or 1 on SQLite: each replica would keep a database of its own"
              rule: "self.?replicas.orValue(1) <= 1 || self.?kineDataSourceSecretName.orValue('') != '' || self.?storage.?kine.?dataSourceSecretName.orValue('') != '' || (self.?kineDataSourceURL.orValue('') != '' ? !self.kineDataSourceURL.startsWith('sqlite:') : self.?storage.?type.orValue('etcd') != 'kine' || (self.?storage.?kine.?dataSourceURL.orValue('') != '' && !self.storage.kine.dataSourceURL.startsWith('sqlite:')))"
            - message: "remoteHostCluster cannot be added or removed: the control plane would start anew, without its data"
              rule: >-
                (self.?kubeconfigRef.?name.hasValue() ||
                self.?remoteHostCluster.?kubeconfigRef.?name.hasValue()) == (oldSelf.?kubeconfigRef.?name.hasValue() ||
                oldSelf.?remoteHostCluster.?kubeconfigRef.?name.hasValue())
          status:
            default:
              observedGeneration: -1
            description: The observed state of the control plane.
            properties:
              backup:
                description: >-
                  The last successful backup, the next scheduled backup, and the contents of the
                  store.
                properties:
                  lastRequest:
                    description: >-
                      The last value of trefoil.dev/backup-requested whose backup has ended. The
                      BackedUp condition has the result.
                    type: string
                  name:
                    description: The name of the last successful backup, as a restore refers to it.
                    type: string
                  nextTime:
                    description: When the next scheduled backup is due.
                    format: date-time
                    type: string
                  sizeBytes:
                    description: The size of the last successful backup, in bytes.
                    format: int64
                    type: integer
                  store:
                    description: >-
                      The backups found under the Cluster's name and namespace when the store was
                      last listed. Each backup lists the store, and so does a new value of the annotation
                      trefoil.dev/list-requested.
                    properties:
                      backups:
                        description: The names of the backups, newest first.
                        items:
                          type: string
                        type: array
                      failure:
                        description: Why the last listing failed, if it did.
                        type: string
                      lastRequest:
                        description: The last value of trefoil.dev/list-requested whose listing has ended.
                        type: string
                      omitted:
                        description: How many older backups are left out of the list.
                        format: int32
                        type: integer
                      time:
                        description: When the store was listed.
                        format: date-time
                        type: string
                      unverified:
                        description: The listed backups that were never verified. A restore of latest skips them.
                        items:
                          type: string
                        type: array
                    type: object
                  time:
                    description: >-
                      When the last successful backup started. It holds every write made before that
                      time.
                    format: date-time
                    type: string
                type: object
              caKeyIDs:
                description: >-
                  The IDs of the CAs that the kubeconfig Secret trusts. There are two during a
                  rotation.
                items:
                  type: string
                type: array
              certificatesExpireAt:
                description: The earliest expiry time among the certificates in the Cluster's Secrets.
                format: date-time
                type: string
              clusterID:
                description: >-
                  The UID of the hosted cluster's namespace kube-system, once its API server has
                  answered.
                type: string
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deprecated:
                description: The status fields of v1beta1, in the place where v1beta2 clients look for them.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      ready:
                        description: Whether every replica is ready. Prefer the Available condition.
                        type: boolean
                      reconciliationStatus:
                        description: >-
                          How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                          conditions.
                        type: string
                    type: object
                type: object
              endpoint:
                description: The URL of the hosted API server, as written in the kubeconfig Secret.
                type: string
              host:
                description: The cluster that runs the control plane, if spec.remoteHostCluster names one.
                properties:
                  clusterUID:
                    description: The UID of the Cluster in the host.
                    type: string
                  id:
                    description: >-
                      The UID of the host's namespace kube-system, by which Trefoil tells one host
                      from another.
                    type: string
                  server:
                    description: The URL of the host's API server.
                    type: string
                required:
                - id
                - server
                type: object
              kubeconfigHash:
                description: A hash that changes with the content of the kubeconfig Secret.
                type: string
              lastRestore:
                description: An identifier that changes each time a ClusterRestore replaces the data.
                type: string
              leaseNamespace:
                description: "In a remote host: the namespace of the Lease by which the management cluster sees that the Trefoil here runs."
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              ready:
                description: Whether every replica is ready. Prefer the Available condition.
                type: boolean
              readyReplicas:
                description: The number of control-plane pods that are ready.
                format: int32
                type: integer
              reconciliationStatus:
                description: >-
                  How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                  conditions.
                type: string
              replicas:
                description: The number of control-plane pods that exist.
                format: int32
                type: integer
              selector:
                description: The label selector of the control-plane pods.
                type: string
              serviceAccountKeyID:
                description: The ID of the key with which all API servers last signed service-account tokens.
                type: string
              updatedReplicas:
                description: The number of control-plane pods that run the current spec.
                format: int32
                type: integer
              version:
                description: The k0s version that the control plane is set to run.
                type: string
              versions:
                description: The k0s versions that have served from the present pods, oldest first.
                items:
                  description: A version that control-plane pods run.
                  properties:
                    replicas:
                      description: The number of pods that run it.
                      format: int32
                      type: integer
                    version:
                      description: The k0s version.
                      type: string
                  required:
                  - replicas
                  - version
                  type: object
                type: array
              workers:
                description: The hosted cluster's Nodes, while its API server answers.
                properties:
                  ready:
                    description: The number of Nodes that are ready.
                    format: int32
                    type: integer
                  total:
                    description: The number of Nodes.
                    format: int32
                    type: integer
                required:
                - ready
                - total
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  labels:
    clusterctl.cluster.x-k8s.io: ""
    trefoil.dev/deletion-protection: "true"
  name: jointokenrequests.k0smotron.io
spec:
  group: k0smotron.io
  names:
    kind: JoinTokenRequest
    listKind: JoinTokenRequestList
    plural: jointokenrequests
    shortNames:
    - jtr
    singular: jointokenrequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.role
      name: ROLE
      type: string
    - jsonPath: .status.conditions[?(@.type=="JoinTokenSecretCreated")].status
      name: READY
      type: string
    - jsonPath: .status.conditions[?(@.type=="JoinTokenSecretCreated")].reason
      name: REASON
      type: string
    - jsonPath: .status.expiresAt
      name: EXPIRES
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          A token with which a node joins a Cluster, put in a Secret of the same name and
          revoked on deletion.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: "The token to issue. Its Cluster, role and expiry cannot be edited: to change them, make a new request."
            properties:
              clusterName:
                description: >-
                  The name of the Cluster to join, in this request's namespace. Required unless
                  clusterRef is set.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              clusterRef:
                description: >-
                  The v1beta1 form of clusterName. It can name a Cluster in another namespace
                  only if the operator runs with --allow-cross-namespace-join-tokens.
                nullable: true
                properties:
                  name:
                    description: The name of the Cluster to join.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: The namespace of the Cluster. Defaults to this request's namespace.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              expiry:
                default: 0s
                description: >-
                  How long the token is valid, such as 1.5h or 2h45m. With the default, 0s, it
                  never expires.
                maxLength: 64
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                type: string
              role:
                default: worker
                description: "The role in which the node joins. Only worker, the default, works: Trefoil refuses controller."
                enum:
                - worker
                - controller
                type: string
            type: object
            x-kubernetes-validations:
            - message: clusterName is required
              rule: has(self.clusterName) || has(self.clusterRef)
            - message: "clusterName, role and expiry cannot change: a token is issued once, so make a new request"
              rule: "self.role == oldSelf.role && self.expiry == oldSelf.expiry && (has(self.clusterRef) ? self.clusterRef.name : self.clusterName) == (has(oldSelf.clusterRef) ? oldSelf.clusterRef.name : oldSelf.clusterName)"
          status:
            default:
              observedGeneration: -1
            description: The token that was issued.
            properties:
              clusterUID:
                description: The UID of the Cluster that the token is for.
                type: string
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deprecated:
                description: The status fields of v1beta1, in the place where v1beta2 clients look for them.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      clusterUID:
                        description: The UID of the Cluster that the token is for.
                        type: string
                      reconciliationStatus:
                        description: >-
                          How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                          conditions.
                        type: string
                    type: object
                type: object
              expiresAt:
                description: When the token expires. Absent if it never does.
                format: date-time
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              reconciliationStatus:
                description: >-
                  How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                  conditions.
                type: string
              tokenID:
                description: >-
                  The token's public ID. The hosted cluster keeps the token in Secret
                  kube-system/bootstrap-token-<id>.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.role
      name: ROLE
      type: string
    - jsonPath: .status.conditions[?(@.type=="JoinTokenSecretCreated")].status
      name: READY
      type: string
    - jsonPath: .status.conditions[?(@.type=="JoinTokenSecretCreated")].reason
      name: REASON
      type: string
    - jsonPath: .status.expiresAt
      name: EXPIRES
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A token with which a node joins a Cluster, put in a Secret of the same name and
          revoked on deletion.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: "The token to issue. Its Cluster, role and expiry cannot be edited: to change them, make a new request."
            properties:
              clusterName:
                description: >-
                  The name of the Cluster to join, in this request's namespace. Required unless
                  clusterRef is set.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              clusterRef:
                description: >-
                  The v1beta1 form of clusterName. It can name a Cluster in another namespace
                  only if the operator runs with --allow-cross-namespace-join-tokens.
                nullable: true
                properties:
                  name:
                    description: The name of the Cluster to join.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: The namespace of the Cluster. Defaults to this request's namespace.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              expiry:
                default: 0s
                description: >-
                  How long the token is valid, such as 1.5h or 2h45m. With the default, 0s, it
                  never expires.
                maxLength: 64
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                type: string
              role:
                default: worker
                description: "The role in which the node joins. Only worker, the default, works: Trefoil refuses controller."
                enum:
                - worker
                - controller
                type: string
            type: object
            x-kubernetes-validations:
            - message: clusterName is required
              rule: has(self.clusterName) || has(self.clusterRef)
            - message: "clusterName, role and expiry cannot change: a token is issued once, so make a new request"
              rule: "self.role == oldSelf.role && self.expiry == oldSelf.expiry && (has(self.clusterRef) ? self.clusterRef.name : self.clusterName) == (has(oldSelf.clusterRef) ? oldSelf.clusterRef.name : oldSelf.clusterName)"
          status:
            default:
              observedGeneration: -1
            description: The token that was issued.
            properties:
              clusterUID:
                description: The UID of the Cluster that the token is for.
                type: string
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deprecated:
                description: The status fields of v1beta1, in the place where v1beta2 clients look for them.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      clusterUID:
                        description: The UID of the Cluster that the token is for.
                        type: string
                      reconciliationStatus:
                        description: >-
                          How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                          conditions.
                        type: string
                    type: object
                type: object
              expiresAt:
                description: When the token expires. Absent if it never does.
                format: date-time
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              reconciliationStatus:
                description: >-
                  How the last reconcile ended. It is kept for v1beta1 clients; prefer the
                  conditions.
                type: string
              tokenID:
                description: >-
                  The token's public ID. The hosted cluster keeps the token in Secret
                  kube-system/bootstrap-token-<id>.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  labels:
    clusterctl.cluster.x-k8s.io: ""
    trefoil.dev/deletion-protection: "true"
  name: kubeconfigrequests.trefoil.dev
spec:
  group: trefoil.dev
  names:
    kind: KubeconfigRequest
    listKind: KubeconfigRequestList
    plural: kubeconfigrequests
    shortNames:
    - kcr
    singular: kubeconfigrequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: CLUSTER
      type: string
    - jsonPath: .spec.clusterRole
      name: ROLE
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: READY
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: REASON
      type: string
    - jsonPath: .status.expiresAt
      name: EXPIRES
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A kubeconfig for a Cluster, put in a Secret of the same name and revoked on
          deletion.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: "The access to grant. It cannot be edited: to change the access, make a new request."
            properties:
              clusterName:
                description: The name of the Cluster, which must be in this request's namespace.
                maxLength: 63
                minLength: 1
                type: string
              clusterRole:
                description: The name of the ClusterRole to grant in the hosted cluster, such as view.
                maxLength: 253
                minLength: 1
                type: string
              expiry:
                default: 24h
                description: >-
                  How long the kubeconfig is valid, such as 720h. The default is 24h and the
                  minimum is 10m.
                maxLength: 64
                type: string
              namespace:
                description: >-
                  Grants the role only in this namespace of the hosted cluster. By default it
                  applies cluster-wide.
                maxLength: 63
                nullable: true
                type: string
            required:
            - clusterName
            - clusterRole
            type: object
            x-kubernetes-validations:
            - message: a kubeconfig is issued once, so make a new request
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: The kubeconfig that was issued.
            properties:
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expiresAt:
                description: When the kubeconfig stops working.
                format: date-time
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              user:
                description: The user name that the hosted cluster sees, for example in its audit log.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  labels:
    trefoil.dev/deletion-protection: "true"
  name: clusterrestores.trefoil.dev
spec:
  group: trefoil.dev
  names:
    kind: ClusterRestore
    listKind: ClusterRestoreList
    plural: clusterrestores
    shortNames: []
    singular: clusterrestore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: CLUSTER
      type: string
    - jsonPath: .status.backup
      name: BACKUP
      type: string
    - jsonPath: .status.phase
      name: PHASE
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: REASON
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Replaces a Cluster's data with a backup, once. Deleting it before the restored
          API server is ready cancels it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              What to restore. The backup is read from the store in the Cluster's
              spec.backup, or else from the store in its spec.restoreFrom. This spec cannot be edited.
            properties:
              backup:
                description: The name of the backup to restore, or latest for the newest verified backup.
                maxLength: 128
                minLength: 1
                type: string
              clusterName:
                description: The name of the Cluster whose data is replaced, in this namespace.
                maxLength: 63
                minLength: 1
                type: string
              identitySecretName:
                description: >-
                  The name of a Secret that holds, under any key, one or more age identities to
                  decrypt the backup.
                maxLength: 253
                nullable: true
                type: string
              replaceKeys:
                description: >-
                  If true, the backup's CA, front-proxy CA and service-account key replace the
                  generated ones, as needed for a backup of an earlier Cluster of this name. That
                  Cluster's workers and kubeconfigs then work again, and the present ones stop
                  working. Defaults to false.
                nullable: true
                type: boolean
              skipUndo:
                description: >-
                  If true, does not back up the present data before replacing it. By default that
                  backup is skipped only when etcd has lost its quorum.
                nullable: true
                type: boolean
              trial:
                description: >-
                  If true, only checks that the backup can be restored, and leaves the Cluster as
                  it is. Defaults to false.
                nullable: true
                type: boolean
            required:
            - backup
            - clusterName
            type: object
            x-kubernetes-validations:
            - message: "a restore cannot change: delete it and make a new one"
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: How far the restore has come.
            properties:
              backup:
                description: The name of the backup, once it has been found.
                type: string
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              phase:
                description: The step that the restore has reached. The Ready condition has the details.
                enum:
                - Pending
                - Verifying
                - Saving
                - Stopping
                - Loading
                - Starting
                - Cleaning
                - Growing
                - Reverting
                - Succeeded
                - Failed
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  labels:
    trefoil.dev/deletion-protection: "true"
  name: keyrotations.trefoil.dev
spec:
  group: trefoil.dev
  names:
    kind: KeyRotation
    listKind: KeyRotationList
    plural: keyrotations
    shortNames: []
    singular: keyrotation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: CLUSTER
      type: string
    - jsonPath: .spec.keys
      name: KEYS
      type: string
    - jsonPath: .status.phase
      name: PHASE
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: REASON
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Replaces keys of a Cluster, once. Deleting it before the switch to the new keys
          takes them away again.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The keys to replace. This spec cannot be edited.
            properties:
              clusterName:
                description: The name of the Cluster whose keys are replaced, in this namespace.
                maxLength: 63
                minLength: 1
                type: string
              keys:
                description: >-
                  One or more of admin (signs the admin kubeconfig), serviceAccount, etcd (its
                  CA), encryption (of Secrets at rest) and ca (the cluster CA, with the front proxy's
                  CA and the admin signer).
                items:
                  description: A key that can be replaced.
                  enum:
                  - admin
                  - serviceAccount
                  - etcd
                  - encryption
                  - ca
                  type: string
                maxItems: 5
                minItems: 1
                type: array
            required:
            - clusterName
            - keys
            type: object
            x-kubernetes-validations:
            - message: "a rotation cannot change: delete it and make a new one"
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: How far the rotation has come.
            properties:
              conditions:
                description: The object's conditions, each of which reports one aspect of its state.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: A sentence for people that says what Trefoil is waiting for or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause of the status, as one PascalCase word that scripts can match.
                      type: string
                    status:
                      description: "Whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the condition, such as Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              gate:
                description: >-
                  The value that the annotation trefoil.dev/promote needs for the rotation to go
                  on, while it waits for that.
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes. It is -1 until Trefoil has
                  seen the object.
                format: int64
                type: integer
              pending:
                description: >-
                  What in the hosted cluster the next phase would cut off, such as Nodes that
                  lack the new CA. At most 50 are listed.
                items:
                  type: string
                type: array
              phase:
                description: The step that the rotation has reached. The Ready condition has the details.
                enum:
                - Pending
                - Trusting
                - Switching
                - Dropping
                - BackingUp
                - Reverting
                - Succeeded
                - Failed
                type: string
              workerCommands:
                description: >-
                  The shell commands to run as root on each worker, while a rotation of the
                  cluster CA waits for that.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
