# Trefoil with the chart's default values. `make crds` generates this file.
# Do not delete it whole: its CRDs would take every object of their kinds along.
apiVersion: v1
kind: Namespace
metadata:
  name: trefoil-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trefoil
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.k0smotron.io
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    trefoil.dev/deletion-protection: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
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
              backup:
                description: Backups of etcd, on a schedule and on request.
                nullable: true
                properties:
                  ageRecipients:
                    description: The public keys, as age-keygen prints them, of those
                      who can open an archive.
                    items:
                      type: string
                    maxItems: 32
                    nullable: true
                    type: array
                  keep:
                    description: How many backups of this Cluster stay in the store.
                      Default 14.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  schedule:
                    description: When to take one, as five cron fields. Without it,
                      only the annotation trefoil.dev/backup-requested takes one.
                    maxLength: 256
                    nullable: true
                    type: string
                  store:
                    description: Where the archives go.
                    properties:
                      persistentVolumeClaim:
                        description: A claim in the Cluster's namespace.
                        nullable: true
                        properties:
                          claimName:
                            description: It must exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket of any server that speaks S3.
                        nullable: true
                        properties:
                          bucket:
                            description: It must exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: The server's URL, without the bucket, such
                              as https://s3.eu-west-1.amazonaws.com.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: A folder in the bucket. Clusters can share
                              one.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: Default us-east-1.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,
                              and ca.crt if the server has a private CA.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - bucket
                        - endpoint
                        - secretName
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set either s3 or persistentVolumeClaim
                      rule: has(self.s3) != has(self.persistentVolumeClaim)
                  suspend:
                    description: Stops the schedule. A request still takes a backup.
                    nullable: true
                    type: boolean
                  timeZone:
                    description: The schedule's time zone, such as Europe/Berlin. Default
                      UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                  unencrypted:
                    description: Lets whoever can read the store take over the cluster.
                    nullable: true
                    type: boolean
                required:
                - store
                type: object
                x-kubernetes-validations:
                - message: 'set either ageRecipients or unencrypted: true; a backup
                    holds the cluster''s CA and every Secret'
                  rule: (has(self.ageRecipients) && size(self.ageRecipients) > 0) !=
                    (has(self.unencrypted) && self.unencrypted)
              certificateRefs:
                description: Secrets with certificates of your own. Trefoil generates
                  those that are not listed.
                items:
                  description: A Secret with `tls.crt` and `tls.key`, in the Cluster's
                    namespace.
                  properties:
                    name:
                      description: Name of the Secret. Defaults to <cluster>-<type>.
                      nullable: true
                      type: string
                    type:
                      description: What the pair is used for.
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
                description: Extra arguments of `k0s controller`, such as --flag=value.
                  No shell reads them.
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
              etcd:
                description: The v1beta1 spelling of storage.etcd.
                nullable: true
                properties:
                  args:
                    description: Extra arguments of etcd, each a whole --flag=value.
                    items:
                      type: string
                    maxItems: 256
                    nullable: true
                    type: array
                  autoDeletePVCs:
                    description: Delete the claims, and the generated certificate authorities,
                      with the Cluster. Default false.
                    nullable: true
                    type: boolean
                  defragJob:
                    description: A CronJob that defragments the members.
                    nullable: true
                    properties:
                      enabled:
                        description: Whether the job exists. Default false.
                        nullable: true
                        type: boolean
                      image:
                        description: The etcd-defrag image. Default ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                        nullable: true
                        type: string
                      rule:
                        description: When a member needs it. Default "dbQuotaUsage >
                          0.8 || dbSize - dbSizeInUse > 200*1024*1024".
                        nullable: true
                        type: string
                      schedule:
                        description: When it runs, in cron format. Default "0 12 * *
                          *".
                        nullable: true
                        type: string
                    type: object
                  image:
                    description: The etcd image, with its tag. When left out, the Cluster
                      keeps the image it started with.
                    nullable: true
                    type: string
                  members:
                    allOf:
                    - enum:
                      - 1
                      - 3
                      - 5
                      - 7
                    description: 'Number of members: 1, 3, 5 or 7. When left out, etcd
                      grows with replicas and never shrinks.'
                    format: int32
                    nullable: true
                    type: integer
                  persistence:
                    description: The claim of each member.
                    nullable: true
                    properties:
                      size:
                        description: Size of the claim. Default 1Gi. It can grow if
                          the storage class allows expansion.
                        nullable: true
                        x-kubernetes-int-or-string: true
                      storageClass:
                        description: Storage class of the claim. When left out, the
                          default class.
                        nullable: true
                        type: string
                    type: object
                  resources:
                    description: Requests and limits of the etcd container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              externalAddress:
                description: Host name or IP address at which workers and users reach
                  the API server. Discovered when left out.
                nullable: true
                type: string
              image:
                default: quay.io/k0sproject/k0s
                description: The k0s image, without a tag. It may end in a digest.
                type: string
              ingress:
                description: Reaches the control plane through a proxy that many Clusters
                  share.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Annotations of the Ingress or the TLSRoutes, such as
                      the one that turns on TLS passthrough.
                    nullable: true
                    type: object
                  apiHost:
                    description: The DNS name at which users and workers reach the API
                      server.
                    maxLength: 253
                    type: string
                  className:
                    description: The class of the Ingress.
                    nullable: true
                    type: string
                  deploy:
                    description: Whether Trefoil makes the Ingress. Default true.
                    nullable: true
                    type: boolean
                  gateway:
                    description: Makes two TLSRoutes instead of an Ingress.
                    nullable: true
                    properties:
                      parentRefs:
                        description: 'Gateways with a listener in mode Passthrough,
                          each as in a TLSRoute: `name`, `namespace`, `sectionName`.'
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
                    description: The DNS name that konnectivity agents dial.
                    maxLength: 253
                    type: string
                  port:
                    description: The proxy's port. Default 443.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  proxyImage:
                    description: The HAProxy image through which the hosted cluster's
                      pods reach their API server.
                    nullable: true
                    type: string
                required:
                - apiHost
                - konnectivityHost
                type: object
              k0sConfig:
                description: A k0s ClusterConfig. Trefoil sets the API's address and
                  port, the konnectivity port and the storage.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kineDataSourceSecretName:
                description: The v1beta1 spelling of storage.kine.dataSourceSecretName.
                  Setting it selects kine.
                maxLength: 253
                nullable: true
                type: string
              kineDataSourceURL:
                description: The v1beta1 spelling of storage.kine.dataSourceURL. Setting
                  it selects kine.
                maxLength: 4096
                nullable: true
                type: string
              kubeconfigRef:
                description: The v1beta1 spelling of remoteHostCluster.kubeconfigRef.
                  Not implemented.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
                description: Pod volumes whose *.yaml files k0s applies to the hosted
                  cluster.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              monitoring:
                description: Sidecars that serve the control plane's metrics on port
                  8090.
                nullable: true
                properties:
                  enabled:
                    description: Whether the pods have the sidecars. Default false.
                    nullable: true
                    type: boolean
                  prometheusImage:
                    description: The Prometheus image, with its tag.
                    nullable: true
                    type: string
                  proxyImage:
                    description: The nginx image, with its tag.
                    nullable: true
                    type: string
                type: object
              mounts:
                description: 'Extra volumes of the k0s container: `path`, `readOnly`
                  and the fields of a pod''s volume source.'
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              patches:
                description: Patches to the objects that Trefoil makes, applied in order.
                  Secrets cannot be patched.
                items:
                  description: A patch to the children of one kind and component.
                  properties:
                    patch:
                      description: The change to make.
                      properties:
                        content:
                          description: The patch, as YAML or JSON.
                          maxLength: 65536
                          type: string
                        type:
                          description: json (RFC 6902), merge (RFC 7386) or strategic.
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
                      description: The children to patch.
                      properties:
                        component:
                          description: The child's app.kubernetes.io/component label,
                            such as control-plane or etcd.
                          type: string
                        kind:
                          description: The child's kind, such as StatefulSet.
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
                description: The volume behind k0s's own data directory. Only a SQLite
                  database needs it to last.
                nullable: true
                properties:
                  autoDeletePVCs:
                    description: Delete the claims with the Cluster. Default false.
                    nullable: true
                    type: boolean
                  hostPath:
                    description: The directory on the node, for type hostPath.
                    nullable: true
                    type: string
                  persistentVolumeClaim:
                    description: 'The template of each pod''s claim, for type pvc: its
                      `metadata` and `spec`.'
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: emptyDir (the default), hostPath or pvc.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: persistentVolumeClaim is required for type pvc
                  rule: self.?type.orValue('') != 'pvc' || has(self.persistentVolumeClaim)
                - message: hostPath is required for type hostPath
                  rule: self.?type.orValue('') != 'hostPath' || self.?hostPath.orValue('')
                    != ''
              remoteHostCluster:
                description: 'Not implemented: a Cluster that names a kubeconfigRef
                  in it is left untouched.'
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 1
                description: Number of control-plane pods. 0 stops the control plane
                  and keeps its data.
                format: int32
                minimum: 0
                type: integer
              resources:
                description: Requests and limits of the k0s container.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restoreFrom:
                description: The backup that a new Cluster starts from.
                nullable: true
                properties:
                  backup:
                    description: The backup's name. Default latest.
                    maxLength: 128
                    nullable: true
                    type: string
                  cluster:
                    description: The Cluster that was backed up. Defaults to this one's
                      name. Any other name makes a clone with keys of its own.
                    maxLength: 63
                    nullable: true
                    pattern: ^[-a-z0-9]*$
                    type: string
                  identitySecretName:
                    description: A Secret that holds an age identity, under any key.
                    maxLength: 253
                    nullable: true
                    type: string
                  namespace:
                    description: Its namespace. Defaults to this one's, or else to the
                      only one that the store has for that name.
                    maxLength: 63
                    nullable: true
                    type: string
                  store:
                    description: Where the archives are.
                    properties:
                      persistentVolumeClaim:
                        description: A claim in the Cluster's namespace.
                        nullable: true
                        properties:
                          claimName:
                            description: It must exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket of any server that speaks S3.
                        nullable: true
                        properties:
                          bucket:
                            description: It must exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: The server's URL, without the bucket, such
                              as https://s3.eu-west-1.amazonaws.com.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: A folder in the bucket. Clusters can share
                              one.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: Default us-east-1.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,
                              and ca.crt if the server has a private CA.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - bucket
                        - endpoint
                        - secretName
                        type: object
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
                    description: Port of the API server, and for NodePort its node port.
                      Default 30443, or a free node port if that is taken.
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
                    description: The external traffic policy, for types NodePort and
                      LoadBalancer.
                    nullable: true
                    type: string
                  konnectivityPort:
                    description: Port that konnectivity agents dial, likewise. Default
                      30132.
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
                    description: The load balancer implementation, for type LoadBalancer.
                    nullable: true
                    type: string
                  type:
                    default: ClusterIP
                    description: How the API server is exposed.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              serviceAccount:
                description: The service account of the control-plane and etcd pods.
                nullable: true
                type: string
              storage:
                description: Where the hosted cluster keeps its objects.
                nullable: true
                properties:
                  etcd:
                    description: The Cluster's own etcd, for type etcd.
                    nullable: true
                    properties:
                      args:
                        description: Extra arguments of etcd, each a whole --flag=value.
                        items:
                          type: string
                        maxItems: 256
                        nullable: true
                        type: array
                      autoDeletePVCs:
                        description: Delete the claims, and the generated certificate
                          authorities, with the Cluster. Default false.
                        nullable: true
                        type: boolean
                      defragJob:
                        description: A CronJob that defragments the members.
                        nullable: true
                        properties:
                          enabled:
                            description: Whether the job exists. Default false.
                            nullable: true
                            type: boolean
                          image:
                            description: The etcd-defrag image. Default ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                            nullable: true
                            type: string
                          rule:
                            description: When a member needs it. Default "dbQuotaUsage
                              > 0.8 || dbSize - dbSizeInUse > 200*1024*1024".
                            nullable: true
                            type: string
                          schedule:
                            description: When it runs, in cron format. Default "0 12
                              * * *".
                            nullable: true
                            type: string
                        type: object
                      image:
                        description: The etcd image, with its tag. When left out, the
                          Cluster keeps the image it started with.
                        nullable: true
                        type: string
                      members:
                        allOf:
                        - enum:
                          - 1
                          - 3
                          - 5
                          - 7
                        description: 'Number of members: 1, 3, 5 or 7. When left out,
                          etcd grows with replicas and never shrinks.'
                        format: int32
                        nullable: true
                        type: integer
                      persistence:
                        description: The claim of each member.
                        nullable: true
                        properties:
                          size:
                            description: Size of the claim. Default 1Gi. It can grow
                              if the storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: Storage class of the claim. When left out,
                              the default class.
                            nullable: true
                            type: string
                        type: object
                      resources:
                        description: Requests and limits of the etcd container.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  kine:
                    description: The SQL database, for type kine.
                    nullable: true
                    properties:
                      dataSourceSecretName:
                        description: A Secret with the data source under K0SMOTRON_KINE_DATASOURCE_URL.
                          It wins over dataSourceURL.
                        maxLength: 253
                        nullable: true
                        type: string
                      dataSourceURL:
                        description: The data source, such as postgres://host/db. Put
                          one that holds a password in a Secret instead.
                        maxLength: 4096
                        nullable: true
                        type: string
                    type: object
                  nats:
                    description: The embedded NATS server, for type nats. It is experimental,
                      and allows one replica.
                    nullable: true
                    properties:
                      persistence:
                        description: The claim of the control-plane pod.
                        nullable: true
                        properties:
                          size:
                            description: Size of the claim. Default 1Gi. It can grow
                              if the storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: Storage class of the claim. When left out,
                              the default class.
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
                    description: etcd (the default), kine or nats. It cannot be changed.
                    nullable: true
                    type: string
                type: object
              topologySpreadConstraints:
                description: Topology spread constraints of the control-plane and etcd
                  pods.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              version:
                description: The k0s version, such as v1.35.7-k0s.0. When left out,
                  the Cluster keeps the version it started with. Downgrades and skipped
                  minor versions are refused.
                nullable: true
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'storage.type cannot change: the control plane would start with
                no data'
              rule: (self.?kineDataSourceURL.orValue('') == '' && self.?kineDataSourceSecretName.orValue('')
                == '' && self.?storage.?type.orValue('etcd') == 'etcd') == (oldSelf.?kineDataSourceURL.orValue('')
                == '' && oldSelf.?kineDataSourceSecretName.orValue('') == '' && oldSelf.?storage.?type.orValue('etcd')
                == 'etcd')
            - message: 'replicas must be 0 or 1 on SQLite: each replica would keep a
                database of its own'
              rule: 'self.?replicas.orValue(1) <= 1 || self.?kineDataSourceSecretName.orValue('''')
                != '''' || self.?storage.?kine.?dataSourceSecretName.orValue('''') !=
                '''' || (self.?kineDataSourceURL.orValue('''') != '''' ? !self.kineDataSourceURL.startsWith(''sqlite:'')
                : self.?storage.?type.orValue(''etcd'') != ''kine'' || (self.?storage.?kine.?dataSourceURL.orValue('''')
                != '''' && !self.storage.kine.dataSourceURL.startsWith(''sqlite:'')))'
          status:
            default:
              observedGeneration: -1
            description: The observed state of the control plane.
            properties:
              backup:
                description: The last backup that succeeded, and the next.
                properties:
                  lastRequest:
                    description: The last value of trefoil.dev/backup-requested whose
                      backup has ended. BackedUp says how.
                    type: string
                  name:
                    description: The name by which a restore asks for it.
                    type: string
                  nextTime:
                    description: When the schedule asks for the next.
                    format: date-time
                    type: string
                  sizeBytes:
                    description: The size of its archive.
                    format: int64
                    type: integer
                  time:
                    description: When it was begun. It holds every write from before
                      then.
                    format: date-time
                    type: string
                type: object
              certificatesExpireAt:
                description: When the first certificate in the Cluster's Secrets expires.
                format: date-time
                type: string
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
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
                description: Where v1beta2 keeps the fields of v1beta1.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      ready:
                        description: Whether every replica is ready. Prefer the Available
                          condition.
                        type: boolean
                      reconciliationStatus:
                        description: How the last reconcile ended. Prefer the conditions.
                        type: string
                    type: object
                type: object
              endpoint:
                description: The server in the kubeconfig Secret.
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              ready:
                description: Whether every replica is ready. Prefer the Available condition.
                type: boolean
              readyReplicas:
                description: Number of control-plane pods that are ready.
                format: int32
                type: integer
              reconciliationStatus:
                description: How the last reconcile ended. Prefer the conditions.
                type: string
              replicas:
                description: Number of control-plane pods.
                format: int32
                type: integer
              selector:
                description: The label selector of the control-plane pods.
                type: string
              updatedReplicas:
                description: Number of control-plane pods that run the current spec.
                format: int32
                type: integer
              version:
                description: The k0s version that the control plane is set to run.
                type: string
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
              backup:
                description: Backups of etcd, on a schedule and on request.
                nullable: true
                properties:
                  ageRecipients:
                    description: The public keys, as age-keygen prints them, of those
                      who can open an archive.
                    items:
                      type: string
                    maxItems: 32
                    nullable: true
                    type: array
                  keep:
                    description: How many backups of this Cluster stay in the store.
                      Default 14.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  schedule:
                    description: When to take one, as five cron fields. Without it,
                      only the annotation trefoil.dev/backup-requested takes one.
                    maxLength: 256
                    nullable: true
                    type: string
                  store:
                    description: Where the archives go.
                    properties:
                      persistentVolumeClaim:
                        description: A claim in the Cluster's namespace.
                        nullable: true
                        properties:
                          claimName:
                            description: It must exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket of any server that speaks S3.
                        nullable: true
                        properties:
                          bucket:
                            description: It must exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: The server's URL, without the bucket, such
                              as https://s3.eu-west-1.amazonaws.com.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: A folder in the bucket. Clusters can share
                              one.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: Default us-east-1.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,
                              and ca.crt if the server has a private CA.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - bucket
                        - endpoint
                        - secretName
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set either s3 or persistentVolumeClaim
                      rule: has(self.s3) != has(self.persistentVolumeClaim)
                  suspend:
                    description: Stops the schedule. A request still takes a backup.
                    nullable: true
                    type: boolean
                  timeZone:
                    description: The schedule's time zone, such as Europe/Berlin. Default
                      UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                  unencrypted:
                    description: Lets whoever can read the store take over the cluster.
                    nullable: true
                    type: boolean
                required:
                - store
                type: object
                x-kubernetes-validations:
                - message: 'set either ageRecipients or unencrypted: true; a backup
                    holds the cluster''s CA and every Secret'
                  rule: (has(self.ageRecipients) && size(self.ageRecipients) > 0) !=
                    (has(self.unencrypted) && self.unencrypted)
              certificateRefs:
                description: Secrets with certificates of your own. Trefoil generates
                  those that are not listed.
                items:
                  description: A Secret with `tls.crt` and `tls.key`, in the Cluster's
                    namespace.
                  properties:
                    name:
                      description: Name of the Secret. Defaults to <cluster>-<type>.
                      nullable: true
                      type: string
                    type:
                      description: What the pair is used for.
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
                description: Extra arguments of `k0s controller`, such as --flag=value.
                  No shell reads them.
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
              etcd:
                description: The v1beta1 spelling of storage.etcd.
                nullable: true
                properties:
                  args:
                    description: Extra arguments of etcd, each a whole --flag=value.
                    items:
                      type: string
                    maxItems: 256
                    nullable: true
                    type: array
                  autoDeletePVCs:
                    description: Delete the claims, and the generated certificate authorities,
                      with the Cluster. Default false.
                    nullable: true
                    type: boolean
                  defragJob:
                    description: A CronJob that defragments the members.
                    nullable: true
                    properties:
                      enabled:
                        description: Whether the job exists. Default false.
                        nullable: true
                        type: boolean
                      image:
                        description: The etcd-defrag image. Default ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                        nullable: true
                        type: string
                      rule:
                        description: When a member needs it. Default "dbQuotaUsage >
                          0.8 || dbSize - dbSizeInUse > 200*1024*1024".
                        nullable: true
                        type: string
                      schedule:
                        description: When it runs, in cron format. Default "0 12 * *
                          *".
                        nullable: true
                        type: string
                    type: object
                  image:
                    description: The etcd image, with its tag. When left out, the Cluster
                      keeps the image it started with.
                    nullable: true
                    type: string
                  members:
                    allOf:
                    - enum:
                      - 1
                      - 3
                      - 5
                      - 7
                    description: 'Number of members: 1, 3, 5 or 7. When left out, etcd
                      grows with replicas and never shrinks.'
                    format: int32
                    nullable: true
                    type: integer
                  persistence:
                    description: The claim of each member.
                    nullable: true
                    properties:
                      size:
                        description: Size of the claim. Default 1Gi. It can grow if
                          the storage class allows expansion.
                        nullable: true
                        x-kubernetes-int-or-string: true
                      storageClass:
                        description: Storage class of the claim. When left out, the
                          default class.
                        nullable: true
                        type: string
                    type: object
                  resources:
                    description: Requests and limits of the etcd container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              externalAddress:
                description: Host name or IP address at which workers and users reach
                  the API server. Discovered when left out.
                nullable: true
                type: string
              image:
                default: quay.io/k0sproject/k0s
                description: The k0s image, without a tag. It may end in a digest.
                type: string
              ingress:
                description: Reaches the control plane through a proxy that many Clusters
                  share.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Annotations of the Ingress or the TLSRoutes, such as
                      the one that turns on TLS passthrough.
                    nullable: true
                    type: object
                  apiHost:
                    description: The DNS name at which users and workers reach the API
                      server.
                    maxLength: 253
                    type: string
                  className:
                    description: The class of the Ingress.
                    nullable: true
                    type: string
                  deploy:
                    description: Whether Trefoil makes the Ingress. Default true.
                    nullable: true
                    type: boolean
                  gateway:
                    description: Makes two TLSRoutes instead of an Ingress.
                    nullable: true
                    properties:
                      parentRefs:
                        description: 'Gateways with a listener in mode Passthrough,
                          each as in a TLSRoute: `name`, `namespace`, `sectionName`.'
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
                    description: The DNS name that konnectivity agents dial.
                    maxLength: 253
                    type: string
                  port:
                    description: The proxy's port. Default 443.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  proxyImage:
                    description: The HAProxy image through which the hosted cluster's
                      pods reach their API server.
                    nullable: true
                    type: string
                required:
                - apiHost
                - konnectivityHost
                type: object
              k0sConfig:
                description: A k0s ClusterConfig. Trefoil sets the API's address and
                  port, the konnectivity port and the storage.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kineDataSourceSecretName:
                description: The v1beta1 spelling of storage.kine.dataSourceSecretName.
                  Setting it selects kine.
                maxLength: 253
                nullable: true
                type: string
              kineDataSourceURL:
                description: The v1beta1 spelling of storage.kine.dataSourceURL. Setting
                  it selects kine.
                maxLength: 4096
                nullable: true
                type: string
              kubeconfigRef:
                description: The v1beta1 spelling of remoteHostCluster.kubeconfigRef.
                  Not implemented.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
                description: Pod volumes whose *.yaml files k0s applies to the hosted
                  cluster.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              monitoring:
                description: Sidecars that serve the control plane's metrics on port
                  8090.
                nullable: true
                properties:
                  enabled:
                    description: Whether the pods have the sidecars. Default false.
                    nullable: true
                    type: boolean
                  prometheusImage:
                    description: The Prometheus image, with its tag.
                    nullable: true
                    type: string
                  proxyImage:
                    description: The nginx image, with its tag.
                    nullable: true
                    type: string
                type: object
              mounts:
                description: 'Extra volumes of the k0s container: `path`, `readOnly`
                  and the fields of a pod''s volume source.'
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 128
                nullable: true
                type: array
              patches:
                description: Patches to the objects that Trefoil makes, applied in order.
                  Secrets cannot be patched.
                items:
                  description: A patch to the children of one kind and component.
                  properties:
                    patch:
                      description: The change to make.
                      properties:
                        content:
                          description: The patch, as YAML or JSON.
                          maxLength: 65536
                          type: string
                        type:
                          description: json (RFC 6902), merge (RFC 7386) or strategic.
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
                      description: The children to patch.
                      properties:
                        component:
                          description: The child's app.kubernetes.io/component label,
                            such as control-plane or etcd.
                          type: string
                        kind:
                          description: The child's kind, such as StatefulSet.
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
                description: The volume behind k0s's own data directory. Only a SQLite
                  database needs it to last.
                nullable: true
                properties:
                  autoDeletePVCs:
                    description: Delete the claims with the Cluster. Default false.
                    nullable: true
                    type: boolean
                  hostPath:
                    description: The directory on the node, for type hostPath.
                    nullable: true
                    type: string
                  persistentVolumeClaim:
                    description: 'The template of each pod''s claim, for type pvc: its
                      `metadata` and `spec`.'
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: emptyDir (the default), hostPath or pvc.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: persistentVolumeClaim is required for type pvc
                  rule: self.?type.orValue('') != 'pvc' || has(self.persistentVolumeClaim)
                - message: hostPath is required for type hostPath
                  rule: self.?type.orValue('') != 'hostPath' || self.?hostPath.orValue('')
                    != ''
              remoteHostCluster:
                description: 'Not implemented: a Cluster that names a kubeconfigRef
                  in it is left untouched.'
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 1
                description: Number of control-plane pods. 0 stops the control plane
                  and keeps its data.
                format: int32
                minimum: 0
                type: integer
              resources:
                description: Requests and limits of the k0s container.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restoreFrom:
                description: The backup that a new Cluster starts from.
                nullable: true
                properties:
                  backup:
                    description: The backup's name. Default latest.
                    maxLength: 128
                    nullable: true
                    type: string
                  cluster:
                    description: The Cluster that was backed up. Defaults to this one's
                      name. Any other name makes a clone with keys of its own.
                    maxLength: 63
                    nullable: true
                    pattern: ^[-a-z0-9]*$
                    type: string
                  identitySecretName:
                    description: A Secret that holds an age identity, under any key.
                    maxLength: 253
                    nullable: true
                    type: string
                  namespace:
                    description: Its namespace. Defaults to this one's, or else to the
                      only one that the store has for that name.
                    maxLength: 63
                    nullable: true
                    type: string
                  store:
                    description: Where the archives are.
                    properties:
                      persistentVolumeClaim:
                        description: A claim in the Cluster's namespace.
                        nullable: true
                        properties:
                          claimName:
                            description: It must exist.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket of any server that speaks S3.
                        nullable: true
                        properties:
                          bucket:
                            description: It must exist.
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          endpoint:
                            description: The server's URL, without the bucket, such
                              as https://s3.eu-west-1.amazonaws.com.
                            maxLength: 1024
                            pattern: ^https?://[^@?#\s]+$
                            type: string
                          prefix:
                            description: A folder in the bucket. Clusters can share
                              one.
                            maxLength: 512
                            nullable: true
                            type: string
                          region:
                            description: Default us-east-1.
                            maxLength: 64
                            nullable: true
                            type: string
                          secretName:
                            description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,
                              and ca.crt if the server has a private CA.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - bucket
                        - endpoint
                        - secretName
                        type: object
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
                    description: Port of the API server, and for NodePort its node port.
                      Default 30443, or a free node port if that is taken.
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
                    description: The external traffic policy, for types NodePort and
                      LoadBalancer.
                    nullable: true
                    type: string
                  konnectivityPort:
                    description: Port that konnectivity agents dial, likewise. Default
                      30132.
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
                    description: The load balancer implementation, for type LoadBalancer.
                    nullable: true
                    type: string
                  type:
                    default: ClusterIP
                    description: How the API server is exposed.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              serviceAccount:
                description: The service account of the control-plane and etcd pods.
                nullable: true
                type: string
              storage:
                description: Where the hosted cluster keeps its objects.
                nullable: true
                properties:
                  etcd:
                    description: The Cluster's own etcd, for type etcd.
                    nullable: true
                    properties:
                      args:
                        description: Extra arguments of etcd, each a whole --flag=value.
                        items:
                          type: string
                        maxItems: 256
                        nullable: true
                        type: array
                      autoDeletePVCs:
                        description: Delete the claims, and the generated certificate
                          authorities, with the Cluster. Default false.
                        nullable: true
                        type: boolean
                      defragJob:
                        description: A CronJob that defragments the members.
                        nullable: true
                        properties:
                          enabled:
                            description: Whether the job exists. Default false.
                            nullable: true
                            type: boolean
                          image:
                            description: The etcd-defrag image. Default ghcr.io/ahrtr/etcd-defrag:v0.16.0.
                            nullable: true
                            type: string
                          rule:
                            description: When a member needs it. Default "dbQuotaUsage
                              > 0.8 || dbSize - dbSizeInUse > 200*1024*1024".
                            nullable: true
                            type: string
                          schedule:
                            description: When it runs, in cron format. Default "0 12
                              * * *".
                            nullable: true
                            type: string
                        type: object
                      image:
                        description: The etcd image, with its tag. When left out, the
                          Cluster keeps the image it started with.
                        nullable: true
                        type: string
                      members:
                        allOf:
                        - enum:
                          - 1
                          - 3
                          - 5
                          - 7
                        description: 'Number of members: 1, 3, 5 or 7. When left out,
                          etcd grows with replicas and never shrinks.'
                        format: int32
                        nullable: true
                        type: integer
                      persistence:
                        description: The claim of each member.
                        nullable: true
                        properties:
                          size:
                            description: Size of the claim. Default 1Gi. It can grow
                              if the storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: Storage class of the claim. When left out,
                              the default class.
                            nullable: true
                            type: string
                        type: object
                      resources:
                        description: Requests and limits of the etcd container.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  kine:
                    description: The SQL database, for type kine.
                    nullable: true
                    properties:
                      dataSourceSecretName:
                        description: A Secret with the data source under K0SMOTRON_KINE_DATASOURCE_URL.
                          It wins over dataSourceURL.
                        maxLength: 253
                        nullable: true
                        type: string
                      dataSourceURL:
                        description: The data source, such as postgres://host/db. Put
                          one that holds a password in a Secret instead.
                        maxLength: 4096
                        nullable: true
                        type: string
                    type: object
                  nats:
                    description: The embedded NATS server, for type nats. It is experimental,
                      and allows one replica.
                    nullable: true
                    properties:
                      persistence:
                        description: The claim of the control-plane pod.
                        nullable: true
                        properties:
                          size:
                            description: Size of the claim. Default 1Gi. It can grow
                              if the storage class allows expansion.
                            nullable: true
                            x-kubernetes-int-or-string: true
                          storageClass:
                            description: Storage class of the claim. When left out,
                              the default class.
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
                    description: etcd (the default), kine or nats. It cannot be changed.
                    nullable: true
                    type: string
                type: object
              topologySpreadConstraints:
                description: Topology spread constraints of the control-plane and etcd
                  pods.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              version:
                description: The k0s version, such as v1.35.7-k0s.0. When left out,
                  the Cluster keeps the version it started with. Downgrades and skipped
                  minor versions are refused.
                nullable: true
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'storage.type cannot change: the control plane would start with
                no data'
              rule: (self.?kineDataSourceURL.orValue('') == '' && self.?kineDataSourceSecretName.orValue('')
                == '' && self.?storage.?type.orValue('etcd') == 'etcd') == (oldSelf.?kineDataSourceURL.orValue('')
                == '' && oldSelf.?kineDataSourceSecretName.orValue('') == '' && oldSelf.?storage.?type.orValue('etcd')
                == 'etcd')
            - message: 'replicas must be 0 or 1 on SQLite: each replica would keep a
                database of its own'
              rule: 'self.?replicas.orValue(1) <= 1 || self.?kineDataSourceSecretName.orValue('''')
                != '''' || self.?storage.?kine.?dataSourceSecretName.orValue('''') !=
                '''' || (self.?kineDataSourceURL.orValue('''') != '''' ? !self.kineDataSourceURL.startsWith(''sqlite:'')
                : self.?storage.?type.orValue(''etcd'') != ''kine'' || (self.?storage.?kine.?dataSourceURL.orValue('''')
                != '''' && !self.storage.kine.dataSourceURL.startsWith(''sqlite:'')))'
          status:
            default:
              observedGeneration: -1
            description: The observed state of the control plane.
            properties:
              backup:
                description: The last backup that succeeded, and the next.
                properties:
                  lastRequest:
                    description: The last value of trefoil.dev/backup-requested whose
                      backup has ended. BackedUp says how.
                    type: string
                  name:
                    description: The name by which a restore asks for it.
                    type: string
                  nextTime:
                    description: When the schedule asks for the next.
                    format: date-time
                    type: string
                  sizeBytes:
                    description: The size of its archive.
                    format: int64
                    type: integer
                  time:
                    description: When it was begun. It holds every write from before
                      then.
                    format: date-time
                    type: string
                type: object
              certificatesExpireAt:
                description: When the first certificate in the Cluster's Secrets expires.
                format: date-time
                type: string
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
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
                description: Where v1beta2 keeps the fields of v1beta1.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      ready:
                        description: Whether every replica is ready. Prefer the Available
                          condition.
                        type: boolean
                      reconciliationStatus:
                        description: How the last reconcile ended. Prefer the conditions.
                        type: string
                    type: object
                type: object
              endpoint:
                description: The server in the kubeconfig Secret.
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              ready:
                description: Whether every replica is ready. Prefer the Available condition.
                type: boolean
              readyReplicas:
                description: Number of control-plane pods that are ready.
                format: int32
                type: integer
              reconciliationStatus:
                description: How the last reconcile ended. Prefer the conditions.
                type: string
              replicas:
                description: Number of control-plane pods.
                format: int32
                type: integer
              selector:
                description: The label selector of the control-plane pods.
                type: string
              updatedReplicas:
                description: Number of control-plane pods that run the current spec.
                format: int32
                type: integer
              version:
                description: The k0s version that the control plane is set to run.
                type: string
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
  name: jointokenrequests.k0smotron.io
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    trefoil.dev/deletion-protection: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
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
        description: A token with which a node joins a Cluster, put in a Secret of the
          same name and revoked on deletion.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'The token to issue. It is issued once: to change it, make
              a new request.'
            properties:
              clusterName:
                description: The Cluster to join, in this request's namespace.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              clusterRef:
                description: The v1beta1 spelling of clusterName. Another namespace
                  needs the consent of Trefoil's administrator.
                nullable: true
                properties:
                  name:
                    description: Name of the Cluster.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace of the Cluster. Defaults to this request's.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              expiry:
                default: 0s
                description: How long the token is valid, such as 1.5h or 2h45m. 0s
                  means for ever.
                maxLength: 64
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                type: string
              role:
                default: worker
                description: What the node joins as.
                enum:
                - worker
                - controller
                type: string
            type: object
            x-kubernetes-validations:
            - message: clusterName is required
              rule: has(self.clusterName) || has(self.clusterRef)
            - message: 'clusterName, role and expiry cannot change: a token is issued
                once, so make a new request'
              rule: 'self.role == oldSelf.role && self.expiry == oldSelf.expiry && (has(self.clusterRef)
                ? self.clusterRef.name : self.clusterName) == (has(oldSelf.clusterRef)
                ? oldSelf.clusterRef.name : oldSelf.clusterName)'
          status:
            default:
              observedGeneration: -1
            description: The token that was issued.
            properties:
              clusterUID:
                description: UID of the Cluster.
                type: string
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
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
                description: Where v1beta2 keeps the fields of v1beta1.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      clusterUID:
                        description: UID of the Cluster.
                        type: string
                      reconciliationStatus:
                        description: How the last reconcile ended. Prefer the conditions.
                        type: string
                    type: object
                type: object
              expiresAt:
                description: When the token expires. Absent if it never does.
                format: date-time
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              reconciliationStatus:
                description: How the last reconcile ended. Prefer the conditions.
                type: string
              tokenID:
                description: The public half of the token. The hosted cluster keeps
                  it in Secret kube-system/bootstrap-token-<id>.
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
        description: A token with which a node joins a Cluster, put in a Secret of the
          same name and revoked on deletion.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'The token to issue. It is issued once: to change it, make
              a new request.'
            properties:
              clusterName:
                description: The Cluster to join, in this request's namespace.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              clusterRef:
                description: The v1beta1 spelling of clusterName. Another namespace
                  needs the consent of Trefoil's administrator.
                nullable: true
                properties:
                  name:
                    description: Name of the Cluster.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace of the Cluster. Defaults to this request's.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              expiry:
                default: 0s
                description: How long the token is valid, such as 1.5h or 2h45m. 0s
                  means for ever.
                maxLength: 64
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                type: string
              role:
                default: worker
                description: What the node joins as.
                enum:
                - worker
                - controller
                type: string
            type: object
            x-kubernetes-validations:
            - message: clusterName is required
              rule: has(self.clusterName) || has(self.clusterRef)
            - message: 'clusterName, role and expiry cannot change: a token is issued
                once, so make a new request'
              rule: 'self.role == oldSelf.role && self.expiry == oldSelf.expiry && (has(self.clusterRef)
                ? self.clusterRef.name : self.clusterName) == (has(oldSelf.clusterRef)
                ? oldSelf.clusterRef.name : oldSelf.clusterName)'
          status:
            default:
              observedGeneration: -1
            description: The token that was issued.
            properties:
              clusterUID:
                description: UID of the Cluster.
                type: string
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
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
                description: Where v1beta2 keeps the fields of v1beta1.
                properties:
                  v1beta1:
                    description: The status fields of v1beta1.
                    properties:
                      clusterUID:
                        description: UID of the Cluster.
                        type: string
                      reconciliationStatus:
                        description: How the last reconcile ended. Prefer the conditions.
                        type: string
                    type: object
                type: object
              expiresAt:
                description: When the token expires. Absent if it never does.
                format: date-time
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              reconciliationStatus:
                description: How the last reconcile ended. Prefer the conditions.
                type: string
              tokenID:
                description: The public half of the token. The hosted cluster keeps
                  it in Secret kube-system/bootstrap-token-<id>.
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
  name: kubeconfigrequests.trefoil.dev
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    trefoil.dev/deletion-protection: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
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
        description: A kubeconfig for a Cluster, put in a Secret of the same name and
          revoked on deletion.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'The access to grant. It is granted once: to change it, make
              a new request.'
            properties:
              clusterName:
                description: The Cluster, in this request's namespace.
                maxLength: 63
                minLength: 1
                type: string
              clusterRole:
                description: A ClusterRole of the hosted cluster, such as view.
                maxLength: 253
                minLength: 1
                type: string
              expiry:
                default: 24h
                description: How long the kubeconfig works, such as 720h. At least 10m.
                maxLength: 64
                type: string
              namespace:
                description: Grants the role only in this namespace of the hosted cluster.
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
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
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
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              user:
                description: The user that the hosted cluster sees, as in its audit
                  log.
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
  name: clusterrestores.trefoil.dev
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    trefoil.dev/deletion-protection: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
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
        description: Replaces a Cluster's data with a backup, once. Deleting it earlier
          undoes it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to restore, from the store in the Cluster's spec.
            properties:
              backup:
                description: The backup's name, or latest.
                maxLength: 128
                minLength: 1
                type: string
              clusterName:
                description: The Cluster, in this namespace.
                maxLength: 63
                minLength: 1
                type: string
              identitySecretName:
                description: A Secret that holds an age identity, under any key.
                maxLength: 253
                nullable: true
                type: string
              trial:
                description: Only shows that the backup can be restored, and leaves
                  the Cluster alone.
                nullable: true
                type: boolean
            required:
            - backup
            - clusterName
            type: object
            x-kubernetes-validations:
            - message: 'a restore cannot change: delete it and make a new one'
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
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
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
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              phase:
                description: The step that it is at. The condition Ready says more.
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
  name: nodecountscalers.experimental.kubeblocks.io
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    trefoil.dev/deletion-protection: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: experimental.kubeblocks.io
  names:
    categories:
    - kubeblocks
    kind: NodeCountScaler
    listKind: NodeCountScalerList
    plural: nodecountscalers
    shortNames:
    - ncs
    singular: nodecountscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetClusterName
      name: TARGET-CLUSTER-NAME
      type: string
    - jsonPath: .status.conditions[?(@.type=="ScaleReady")].status
      name: READY
      type: string
    - jsonPath: .status.conditions[?(@.type=="ScaleReady")].reason
      name: REASON
      type: string
    - jsonPath: .status.conditions[?(@.type=="ScaleReady")].message
      name: MESSAGE
      type: string
    - jsonPath: .status.lastScaleTime
      name: LAST-SCALE-TIME
      type: date
    - jsonPath: .status.componentStatuses[0].name
      name: TARGET
      priority: 1
      type: string
    - jsonPath: .status.componentStatuses[0].countedNodes
      name: NODES
      priority: 1
      type: integer
    - jsonPath: .status.componentStatuses[0].desiredReplicas
      name: DESIRED
      priority: 1
      type: integer
    - jsonPath: .status.componentStatuses[0].currentReplicas
      name: CURRENT
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Keeps a target's replicas in step with the number of nodes.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to scale, which nodes to count, and how the count becomes
              replicas.
            properties:
              ladder:
                description: Replicas in steps of nodes or cores.
                nullable: true
                properties:
                  coresToReplicas:
                    description: Steps of [allocatable cores, replicas]. With both lists,
                      the larger result wins.
                    items:
                      items:
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      maxItems: 2
                      minItems: 2
                      type: array
                    maxItems: 128
                    nullable: true
                    type: array
                  nodesToReplicas:
                    description: Steps of [nodes, replicas], in any order. The highest
                      step reached applies, or else the lowest.
                    items:
                      items:
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      maxItems: 2
                      minItems: 2
                      type: array
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-validations:
                - message: nodesToReplicas or coresToReplicas must have a step
                  rule: (has(self.nodesToReplicas) && size(self.nodesToReplicas) > 0)
                    || (has(self.coresToReplicas) && size(self.coresToReplicas) > 0)
              linear:
                description: Replicas in proportion to nodes or cores. Without this
                  or ladder, one replica per node.
                nullable: true
                properties:
                  coresPerReplica:
                    description: One replica for this many allocatable cores, rounded
                      up. With both ratios, the larger result wins.
                    format: double
                    minimum: 0
                    nullable: true
                    type: number
                  nodesPerReplica:
                    description: One replica for this many nodes, rounded up. May be
                      a fraction.
                    format: double
                    minimum: 0
                    nullable: true
                    type: number
                  preventSinglePointFailure:
                    description: At least two replicas whenever more than one node counts.
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: nodesPerReplica or coresPerReplica must be above 0
                  rule: (has(self.nodesPerReplica) && self.nodesPerReplica > 0.0) ||
                    (has(self.coresPerReplica) && self.coresPerReplica > 0.0)
              maxReplicas:
                description: 'The most replicas, whatever the rule says. Default: no
                  limit.'
                format: int32
                minimum: 1
                nullable: true
                type: integer
              minReplicas:
                description: 'The fewest replicas. Default: 1.'
                format: int32
                minimum: 0
                nullable: true
                type: integer
              nodes:
                description: 'Which nodes count. Default: every Node.'
                nullable: true
                properties:
                  policy:
                    allOf:
                    - enum:
                      - All
                      - Eligible
                    description: All (the default) counts every Node. Eligible counts
                      those whose labels and taints admit the target's pods.
                    nullable: true
                    type: string
                  selector:
                    description: Counts only the nodes with these labels, under either
                      policy.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that a node's labels must all meet.
                        items:
                          description: One requirement on a label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 1024
                              nullable: true
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist
                              take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        nullable: true
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that a node must have.
                        maxProperties: 64
                        nullable: true
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              scaleDown:
                description: How cautiously replicas are removed.
                nullable: true
                properties:
                  disabled:
                    description: Never removes replicas, other than those above maxReplicas.
                    nullable: true
                    type: boolean
                  largeDropDelaySeconds:
                    description: 'How long a drop of more than half, and of more than
                      two replicas, waits. Default: 600.'
                    format: int32
                    maximum: 86400
                    minimum: 0
                    nullable: true
                    type: integer
                  stabilizationWindowSeconds:
                    description: 'Keeps the highest count that was wanted within this
                      many seconds. Default: 0.'
                    format: int32
                    maximum: 86400
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
              targetClusterName:
                description: A KubeBlocks Cluster in this namespace. If none has this
                  name and targetComponentNames is empty or [control-plane], a hosted
                  control plane.
                maxLength: 253
                nullable: true
                type: string
              targetComponentNames:
                description: The entries of the KubeBlocks Cluster's componentSpecs
                  to scale. Without any, nothing is scaled.
                items:
                  maxLength: 253
                  type: string
                maxItems: 128
                nullable: true
                type: array
              targetRef:
                description: 'Instead of targetClusterName: any object in this namespace
                  that has a scale subresource.'
                nullable: true
                properties:
                  apiVersion:
                    description: The target's group and version, such as apps/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z][a-z0-9]*$
                    type: string
                  kind:
                    description: The target's kind, such as StatefulSet.
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  name:
                    description: The target's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of targetClusterName and targetRef
              rule: has(self.targetClusterName) != has(self.targetRef)
            - message: targetComponentNames goes with targetClusterName, not with targetRef
              rule: '!has(self.targetRef) || !has(self.targetComponentNames) || size(self.targetComponentNames)
                == 0'
            - message: set at most one of linear and ladder
              rule: '!has(self.linear) || !has(self.ladder)'
            - message: minReplicas must not be above maxReplicas
              rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                <= self.maxReplicas'
          status:
            default:
              observedGeneration: -1
            description: The counts of each scaled component.
            properties:
              componentStatuses:
                description: One entry per component; for targetRef, one named after
                  the target.
                items:
                  properties:
                    availableReplicas:
                      description: Pods that have been Ready for the target's minReadySeconds.
                      format: int32
                      type: integer
                    countedCores:
                      description: Their cores, rounded up.
                      format: int32
                      type: integer
                    countedNodes:
                      description: The nodes that count for the component. Absent while
                        it is left alone.
                      format: int32
                      type: integer
                    currentReplicas:
                      description: Pods that exist.
                      format: int32
                      type: integer
                    desiredReplicas:
                      description: The count that the scaler is keeping, after limits
                        and delays.
                      format: int32
                      type: integer
                    name:
                      description: The component's name.
                      type: string
                    readyReplicas:
                      description: Pods that are Ready.
                      format: int32
                      type: integer
                  required:
                  - availableReplicas
                  - currentReplicas
                  - desiredReplicas
                  - name
                  - readyReplicas
                  type: object
                type: array
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastScaleTime:
                description: When the scaler last changed a replica count.
                format: date-time
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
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
  name: uniteddeployments.apps.kruise.io
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    trefoil.dev/deletion-protection: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: apps.kruise.io
  names:
    kind: UnitedDeployment
    listKind: UnitedDeploymentList
    plural: uniteddeployments
    shortNames:
    - ud
    singular: uniteddeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: DESIRED
      type: integer
    - jsonPath: .status.replicas
      name: CURRENT
      type: integer
    - jsonPath: .status.updatedReplicas
      name: UPDATED
      type: integer
    - jsonPath: .status.readyReplicas
      name: READY
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: REASON
      type: string
    - jsonPath: .status.heldSubsets
      name: HELD
      type: string
    - jsonPath: .status.updatedRevision
      name: REVISION
      priority: 1
      type: string
    - jsonPath: .status.currentRevision
      name: STABLE
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Runs one workload per subset of nodes from a single template, and
          divides the replicas among them.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The workloads to run, and where.
            properties:
              replicas:
                description: The total number of pods. When it is left out and a subset
                  needs a total, Trefoil fills in the present total, or else one per
                  subset.
                format: int32
                minimum: 0
                nullable: true
                type: integer
              revisionHistoryLimit:
                default: 10
                description: How many ControllerRevisions to keep. Those in use are
                  never deleted.
                format: int32
                minimum: 0
                type: integer
              selector:
                description: Selects the pods. It must match the template's labels and
                  cannot change.
                properties:
                  matchExpressions:
                    description: Further requirements on labels, all of which must hold.
                    items:
                      description: A requirement on one key.
                      properties:
                        key:
                          description: The label or field that is tested.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: How the key relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn, none for Exists
                            and DoesNotExist, one for Gt and Lt.
                          items:
                            type: string
                          nullable: true
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values must be empty for Exists and DoesNotExist, and
                          not empty for other operators
                        rule: (self.operator == 'Exists' || self.operator == 'DoesNotExist')
                          != (has(self.values) && self.values.size() > 0)
                    maxItems: 64
                    nullable: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 64
                    nullable: true
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: must not be empty
                  rule: self.?matchLabels.orValue({}).size() + self.?matchExpressions.orValue([]).size()
                    > 0
                - message: cannot change, since the workloads' selectors cannot
                  rule: '(has(self.matchLabels) ? has(oldSelf.matchLabels) && self.matchLabels
                    == oldSelf.matchLabels : !has(oldSelf.matchLabels)) && (has(self.matchExpressions)
                    ? has(oldSelf.matchExpressions) && self.matchExpressions == oldSelf.matchExpressions
                    : !has(oldSelf.matchExpressions))'
              template:
                description: The workload that each subset runs. Set exactly one of
                  the four templates.
                properties:
                  advancedStatefulSetTemplate:
                    description: Makes each subset an OpenKruise Advanced StatefulSet.
                      OpenKruise must be installed.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 63
                              nullable: true
                              type: string
                            nullable: true
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        properties:
                          podManagementPolicy:
                            allOf:
                            - enum:
                              - ""
                              - OrderedReady
                              - Parallel
                            nullable: true
                            type: string
                          replicas:
                            nullable: true
                            type: integer
                          serviceName:
                            maxLength: 253
                            nullable: true
                            type: string
                          template:
                            nullable: true
                            properties:
                              metadata:
                                nullable: true
                                properties:
                                  labels:
                                    additionalProperties:
                                      maxLength: 63
                                      nullable: true
                                      type: string
                                    nullable: true
                                    type: object
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          updateStrategy:
                            nullable: true
                            properties:
                              rollingUpdate:
                                nullable: true
                                properties:
                                  partition:
                                    nullable: true
                                    type: integer
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                maxLength: 63
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: rollingUpdate.partition must be left out; set
                                spec.updateStrategy.manualUpdate.partitions
                              rule: self.?type.orValue('') != 'RollingUpdate' || !self.?rollingUpdate.?partition.hasValue()
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: replicas must be left out; set spec.replicas
                          rule: '!has(self.replicas)'
                        - message: serviceName cannot change, since a StatefulSet's
                            cannot
                          rule: '(has(self.serviceName) ? self.serviceName : '''') ==
                            (has(oldSelf.serviceName) ? oldSelf.serviceName : '''')'
                        - message: podManagementPolicy cannot change, since a StatefulSet's
                            cannot
                          rule: (self.?podManagementPolicy.orValue('') == 'Parallel')
                            == (oldSelf.?podManagementPolicy.orValue('') == 'Parallel')
                    required:
                    - spec
                    type: object
                  cloneSetTemplate:
                    description: Makes each subset an OpenKruise CloneSet, written in
                      its v1alpha1 or v1beta1 shape. OpenKruise must be installed.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                  deploymentTemplate:
                    description: Makes each subset an apps/v1 Deployment.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 63
                              nullable: true
                              type: string
                            nullable: true
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        properties:
                          replicas:
                            nullable: true
                            type: integer
                          template:
                            nullable: true
                            properties:
                              metadata:
                                nullable: true
                                properties:
                                  labels:
                                    additionalProperties:
                                      maxLength: 63
                                      nullable: true
                                      type: string
                                    nullable: true
                                    type: object
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: replicas must be left out; set spec.replicas
                          rule: '!has(self.replicas)'
                    required:
                    - spec
                    type: object
                  statefulSetTemplate:
                    description: Makes each subset an apps/v1 StatefulSet.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 63
                              nullable: true
                              type: string
                            nullable: true
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        properties:
                          podManagementPolicy:
                            allOf:
                            - enum:
                              - ""
                              - OrderedReady
                              - Parallel
                            nullable: true
                            type: string
                          replicas:
                            nullable: true
                            type: integer
                          serviceName:
                            maxLength: 253
                            nullable: true
                            type: string
                          template:
                            nullable: true
                            properties:
                              metadata:
                                nullable: true
                                properties:
                                  labels:
                                    additionalProperties:
                                      maxLength: 63
                                      nullable: true
                                      type: string
                                    nullable: true
                                    type: object
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          updateStrategy:
                            nullable: true
                            properties:
                              rollingUpdate:
                                nullable: true
                                properties:
                                  partition:
                                    nullable: true
                                    type: integer
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                maxLength: 63
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: rollingUpdate.partition must be left out; set
                                spec.updateStrategy.manualUpdate.partitions
                              rule: self.?type.orValue('') != 'RollingUpdate' || !self.?rollingUpdate.?partition.hasValue()
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: replicas must be left out; set spec.replicas
                          rule: '!has(self.replicas)'
                        - message: serviceName cannot change, since a StatefulSet's
                            cannot
                          rule: '(has(self.serviceName) ? self.serviceName : '''') ==
                            (has(oldSelf.serviceName) ? oldSelf.serviceName : '''')'
                        - message: podManagementPolicy cannot change, since a StatefulSet's
                            cannot
                          rule: (self.?podManagementPolicy.orValue('') == 'Parallel')
                            == (oldSelf.?podManagementPolicy.orValue('') == 'Parallel')
                    required:
                    - spec
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of deploymentTemplate, statefulSetTemplate,
                    advancedStatefulSetTemplate and cloneSetTemplate
                  rule: '[has(self.deploymentTemplate), has(self.statefulSetTemplate),
                    has(self.advancedStatefulSetTemplate), has(self.cloneSetTemplate)].exists_one(set,
                    set)'
              topology:
                description: The subsets, and how pods are divided among them.
                nullable: true
                properties:
                  rebalance:
                    description: How pods move between subsets when the shares change.
                    nullable: true
                    properties:
                      maxUnavailable:
                        description: 'How far below the total the available pods may
                          fall while pods move: a count, or a percentage that is rounded
                          down. Default 0, so a pod goes only once its replacement is
                          available. "100%" moves all at once.'
                        maximum: 2147483647
                        minimum: 0
                        nullable: true
                        pattern: ^(100|[0-9]{1,2})%$
                        x-kubernetes-int-or-string: true
                    type: object
                  scheduleStrategy:
                    description: Whether pods move on when a subset has no room for
                      them.
                    nullable: true
                    properties:
                      adaptive:
                        description: Settings for the type Adaptive.
                        nullable: true
                        properties:
                          moveBackAfterSeconds:
                            description: Seconds after a subset was found full until
                              the pods that left it try to return. Default never.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                          rescheduleCriticalSeconds:
                            description: Seconds that a pod may stay unschedulable before
                              its subset counts as full. Default 30.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                          reserveUnschedulablePods:
                            description: Keeps unschedulable pods waiting in their subset,
                              and runs stand-ins in later subsets until they start.
                              Only for Deployments and CloneSets.
                            nullable: true
                            type: boolean
                          unschedulableDuration:
                            description: Seconds until a full subset is tried again.
                              With reserveUnschedulablePods, seconds that a reserved
                              pod must be ready before its stand-in goes. Default 300.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                          unschedulableLastSeconds:
                            description: The older name of unschedulableDuration. It
                              wins when both are set.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                        type: object
                      type:
                        allOf:
                        - enum:
                          - ""
                          - Fixed
                          - Adaptive
                        description: Fixed, the default, leaves pods pending in their
                          subset. Adaptive moves them to later subsets.
                        nullable: true
                        type: string
                    type: object
                  subsets:
                    description: One workload each. Earlier subsets are filled and updated
                      first.
                    items:
                      properties:
                        drain:
                          description: Gives the subset's share to the others.
                          nullable: true
                          type: boolean
                        hold:
                          description: Keeps the subset on its present template. It
                            still scales.
                          nullable: true
                          type: boolean
                        maxReplicas:
                          description: 'The most pods that the subset gets: a count
                            or a percentage. Default unlimited.'
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        minReplicas:
                          description: 'The pods that the subset gets before any subset
                            is filled: a count or a percentage. Default 0.'
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        name:
                          description: Identifies the subset; a DNS label. Renaming
                            a subset replaces its workload.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        nodeSelectorTerm:
                          description: The nodes of this subset. It is added to every
                            term of the pods' required node affinity.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: Requirements on the node's labels.
                              items:
                                description: A requirement on one key.
                                properties:
                                  key:
                                    description: The label or field that is tested.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                    type: string
                                  values:
                                    description: At least one for In and NotIn, none
                                      for Exists and DoesNotExist, one for Gt and Lt.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: values must be empty for Exists and DoesNotExist,
                                    and not empty for other operators
                                  rule: (self.operator == 'Exists' || self.operator
                                    == 'DoesNotExist') != (has(self.values) && self.values.size()
                                    > 0)
                              maxItems: 64
                              nullable: true
                              type: array
                            matchFields:
                              description: Requirements on the node's fields. Kubernetes
                                supports only metadata.name.
                              items:
                                description: A requirement on one key.
                                properties:
                                  key:
                                    description: The label or field that is tested.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    type: string
                                  values:
                                    description: At least one for In and NotIn, none
                                      for Exists and DoesNotExist, one for Gt and Lt.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: values must be empty for Exists and DoesNotExist,
                                    and not empty for other operators
                                  rule: (self.operator == 'Exists' || self.operator
                                    == 'DoesNotExist') != (has(self.values) && self.values.size()
                                    > 0)
                              maxItems: 64
                              nullable: true
                              type: array
                          type: object
                        patch:
                          description: A strategic merge patch on the pod template,
                            so its top-level keys are metadata and spec of a pod.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          description: 'The subset''s exact share: a count, or a percentage
                            of spec.replicas such as "30%". Subsets without one divide
                            the rest evenly.'
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        tolerations:
                          description: Added to the pods' tolerations.
                          items:
                            description: A toleration, as in a pod.
                            properties:
                              effect:
                                allOf:
                                - enum:
                                  - ""
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                description: The taint's effect. Empty matches all.
                                nullable: true
                                type: string
                              key:
                                description: The taint's key. Empty, with operator Exists,
                                  matches every taint.
                                maxLength: 317
                                nullable: true
                                type: string
                              operator:
                                allOf:
                                - enum:
                                  - ""
                                  - Equal
                                  - Exists
                                  - Gt
                                  - Lt
                                description: Exists or Equal. Default Equal.
                                nullable: true
                                type: string
                              tolerationSeconds:
                                description: How long a NoExecute taint is tolerated.
                                  Default forever.
                                format: int64
                                nullable: true
                                type: integer
                              value:
                                description: The taint's value. Must be empty with operator
                                  Exists.
                                maxLength: 63
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: the operator Exists takes no value, and any other
                                needs a key
                              rule: 'self.?operator.orValue('''') == ''Exists'' ? self.?value.orValue('''')
                                == '''' : self.?key.orValue('''') != '''''
                            - message: tolerationSeconds needs the effect NoExecute
                              rule: '!has(self.tolerationSeconds) || self.?effect.orValue('''')
                                == ''NoExecute'''
                          maxItems: 64
                          nullable: true
                          type: array
                        weight:
                          description: Divides the pods in proportion, within any bounds.
                            Where some subsets have a weight, the others have 1.
                          format: uint32
                          maximum: 1000000
                          minimum: 0
                          nullable: true
                          type: integer
                        workloadPatch:
                          description: 'A strategic merge patch on the workload: its
                            labels, annotations, strategy or claim templates.'
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: minReplicas must not exceed maxReplicas
                        rule: '!has(self.minReplicas) || !has(self.maxReplicas) || type(self.minReplicas)
                          != int || type(self.maxReplicas) != int || int(self.minReplicas)
                          <= int(self.maxReplicas)'
                    maxItems: 256
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: replicas on one subset rules out minReplicas and maxReplicas
                        on all
                      rule: '!self.exists(s, has(s.replicas)) || !self.exists(s, has(s.minReplicas)
                        || has(s.maxReplicas))'
                    - message: replicas on one subset rules out weight on all
                      rule: '!self.exists(s, has(s.replicas)) || !self.exists(s, has(s.weight))'
                    - message: at least one subset must not be drained
                      rule: self.size() == 0 || self.exists(s, !s.?drain.orValue(false))
                    - message: at least one subset must have no maxReplicas
                      rule: self.size() == 0 || self.exists(s, !has(s.maxReplicas))
                type: object
                x-kubernetes-validations:
                - message: under the scheduleStrategy Adaptive, subsets take minReplicas
                    and maxReplicas, not replicas
                  rule: self.?scheduleStrategy.?type.orValue('') != 'Adaptive' || !has(self.subsets)
                    || !self.subsets.exists(s, has(s.replicas))
              updateStrategy:
                description: How a change reaches the subsets.
                nullable: true
                properties:
                  manualUpdate:
                    description: Holds pods back from an update.
                    nullable: true
                    properties:
                      partitions:
                        additionalProperties:
                          format: int32
                          minimum: 0
                          nullable: true
                          type: integer
                        description: For each subset by name, how many pods stay on
                          the old revision. Default 0. Deployments have no partition.
                        maxProperties: 256
                        nullable: true
                        type: object
                    type: object
                  paused:
                    description: While true, no subset takes a new revision. Scaling
                      and an abort go on.
                    nullable: true
                    type: boolean
                  sequential:
                    description: Settings for the type Sequential.
                    nullable: true
                    properties:
                      maxUnavailableSubsets:
                        description: How many subsets may be unready, counting the one
                          that rolls but none that is held or drained. Default 1 for
                          StatefulSets and Advanced StatefulSets, and otherwise no limit.
                        format: uint32
                        minimum: 1
                        nullable: true
                        type: integer
                      onFailure:
                        allOf:
                        - enum:
                          - ""
                          - Wait
                          - Abort
                        description: What happens at the deadline. Wait, the default,
                          reports Stalled. Abort also returns to the stable revision.
                        nullable: true
                        type: string
                      pauseAfter:
                        description: The subsets after which a rollout waits for the
                          annotation trefoil.dev/promote.
                        items:
                          maxLength: 63
                          type: string
                        maxItems: 256
                        nullable: true
                        type: array
                      progressDeadlineSeconds:
                        description: How long one subset may go without a further pod
                          that is updated and ready. Default 600.
                        format: int32
                        minimum: 1
                        nullable: true
                        type: integer
                      soakSeconds:
                        description: How long a subset must stay ready on a new revision
                          before the next one starts. Default 0.
                        format: int32
                        minimum: 0
                        nullable: true
                        type: integer
                    type: object
                  type:
                    allOf:
                    - enum:
                      - ""
                      - Manual
                      - Sequential
                    description: Manual, the default, updates all subsets at once. Sequential
                      updates them in list order, each after the one before is ready.
                      Partitions apply to both.
                    nullable: true
                    type: string
                type: object
            required:
            - selector
            - template
            type: object
            x-kubernetes-validations:
            - message: selector does not match template.deploymentTemplate.metadata.labels
              rule: '!has(self.template.deploymentTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.deploymentTemplate.?metadata.?labels[?key].hasValue()
                && self.template.deploymentTemplate.metadata.labels[key] == self.selector.matchLabels[key])'
            - message: selector does not match template.deploymentTemplate.spec.template.metadata.labels
              rule: '!has(self.template.deploymentTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.deploymentTemplate.?spec.?template.?metadata.?labels[?key].hasValue()
                && self.template.deploymentTemplate.spec.template.metadata.labels[key]
                == self.selector.matchLabels[key])'
            - message: selector does not match template.statefulSetTemplate.metadata.labels
              rule: '!has(self.template.statefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.statefulSetTemplate.?metadata.?labels[?key].hasValue()
                && self.template.statefulSetTemplate.metadata.labels[key] == self.selector.matchLabels[key])'
            - message: selector does not match template.statefulSetTemplate.spec.template.metadata.labels
              rule: '!has(self.template.statefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.statefulSetTemplate.?spec.?template.?metadata.?labels[?key].hasValue()
                && self.template.statefulSetTemplate.spec.template.metadata.labels[key]
                == self.selector.matchLabels[key])'
            - message: selector does not match template.advancedStatefulSetTemplate.metadata.labels
              rule: '!has(self.template.advancedStatefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.advancedStatefulSetTemplate.?metadata.?labels[?key].hasValue()
                && self.template.advancedStatefulSetTemplate.metadata.labels[key] ==
                self.selector.matchLabels[key])'
            - message: selector does not match template.advancedStatefulSetTemplate.spec.template.metadata.labels
              rule: '!has(self.template.advancedStatefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.advancedStatefulSetTemplate.?spec.?template.?metadata.?labels[?key].hasValue()
                && self.template.advancedStatefulSetTemplate.spec.template.metadata.labels[key]
                == self.selector.matchLabels[key])'
            - message: topology.scheduleStrategy.adaptive.reserveUnschedulablePods needs
                a deploymentTemplate or a cloneSetTemplate
              rule: self.?topology.?scheduleStrategy.?type.orValue('') != 'Adaptive'
                || !self.topology.scheduleStrategy.?adaptive.?reserveUnschedulablePods.orValue(false)
                || !(has(self.template.statefulSetTemplate) || has(self.template.advancedStatefulSetTemplate))
            - message: every key of updateStrategy.manualUpdate.partitions must name
                a subset
              rule: '!self.?updateStrategy.?manualUpdate.?partitions.hasValue() || self.updateStrategy.manualUpdate.partitions.size()
                == (self.?topology.?subsets.hasValue() ? self.topology.subsets.filter(s,
                s.name in self.updateStrategy.manualUpdate.partitions).size() : 0)'
            - message: every entry of updateStrategy.sequential.pauseAfter must name
                a subset
              rule: '!self.?updateStrategy.?sequential.?pauseAfter.hasValue() || self.updateStrategy.sequential.pauseAfter.all(name,
                self.?topology.?subsets.hasValue() && self.topology.subsets.exists(s,
                s.name == name))'
          status:
            default:
              observedGeneration: -1
            description: The state of the workloads.
            properties:
              collisionCount:
                description: Never written; kept for objects that have it.
                format: int32
                type: integer
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentRevision:
                description: 'The stable ControllerRevision: the last that every subset
                  proved.'
                type: string
              heldSubsets:
                description: The names of the subsets that are held, separated by commas.
                type: string
              labelSelector:
                description: The pod selector as a string, for autoscalers.
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              readyReplicas:
                description: Pods that are ready.
                format: int32
                type: integer
              replicas:
                description: Pods that exist, leaving out reserved ones.
                format: int32
                type: integer
              reservedPods:
                description: Pods that are kept waiting for room while stand-ins run
                  elsewhere.
                format: int32
                type: integer
              subsetReplicas:
                additionalProperties:
                  format: int32
                  type: integer
                description: The pods allocated to each subset, by name.
                type: object
              subsetStatuses:
                description: One entry per subset.
                items:
                  properties:
                    conditions:
                      description: Schedulable, under the schedule strategy Adaptive.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When the status last flipped.
                            format: date-time
                            type: string
                          message:
                            description: What the reason means.
                            type: string
                          reason:
                            description: reschedule, recover or created.
                            type: string
                          status:
                            description: True, False or Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: Which aspect this is.
                            type: string
                        required:
                        - status
                        - type
                        type: object
                      type: array
                    drained:
                      default: false
                      description: Whether its share goes to the others.
                      type: boolean
                    held:
                      default: false
                      description: Whether it is kept on its present template.
                      type: boolean
                    name:
                      default: ""
                      description: The subset's name.
                      type: string
                    partition:
                      default: 0
                      description: How many of its pods stay on the old revision.
                      format: int32
                      type: integer
                    readyReplicas:
                      default: 0
                      description: Its pods that are ready.
                      format: int32
                      type: integer
                    replicas:
                      default: 0
                      description: The pods allocated to it.
                      format: int32
                      type: integer
                    reservedPods:
                      default: 0
                      description: Its pods that are kept waiting for room.
                      format: int32
                      type: integer
                    revision:
                      description: The ControllerRevision that its workload has.
                      type: string
                    updatedReadyReplicas:
                      default: 0
                      description: Those of them that are ready.
                      format: int32
                      type: integer
                    updatedReplicas:
                      default: 0
                      description: Its pods that run the template that the spec gives
                        it.
                      format: int32
                      type: integer
                  type: object
                type: array
              updateStatus:
                description: The update's target and partitions.
                properties:
                  currentPartitions:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: How many pods of each subset stay on the old revision.
                    type: object
                  updatedRevision:
                    description: The ControllerRevision of the spec.
                    type: string
                type: object
              updatedReadyReplicas:
                description: Pods that run their subset's present template and are ready.
                format: int32
                type: integer
              updatedReplicas:
                description: Pods that run their subset's present template.
                format: int32
                type: integer
              updatedRevision:
                description: The ControllerRevision of the spec.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: DESIRED
      type: integer
    - jsonPath: .status.replicas
      name: CURRENT
      type: integer
    - jsonPath: .status.updatedReplicas
      name: UPDATED
      type: integer
    - jsonPath: .status.readyReplicas
      name: READY
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: REASON
      type: string
    - jsonPath: .status.heldSubsets
      name: HELD
      type: string
    - jsonPath: .status.updatedRevision
      name: REVISION
      priority: 1
      type: string
    - jsonPath: .status.currentRevision
      name: STABLE
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Runs one workload per subset of nodes from a single template, and
          divides the replicas among them.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The workloads to run, and where.
            properties:
              replicas:
                description: The total number of pods. When it is left out and a subset
                  needs a total, Trefoil fills in the present total, or else one per
                  subset.
                format: int32
                minimum: 0
                nullable: true
                type: integer
              revisionHistoryLimit:
                default: 10
                description: How many ControllerRevisions to keep. Those in use are
                  never deleted.
                format: int32
                minimum: 0
                type: integer
              selector:
                description: Selects the pods. It must match the template's labels and
                  cannot change.
                properties:
                  matchExpressions:
                    description: Further requirements on labels, all of which must hold.
                    items:
                      description: A requirement on one key.
                      properties:
                        key:
                          description: The label or field that is tested.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: How the key relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn, none for Exists
                            and DoesNotExist, one for Gt and Lt.
                          items:
                            type: string
                          nullable: true
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values must be empty for Exists and DoesNotExist, and
                          not empty for other operators
                        rule: (self.operator == 'Exists' || self.operator == 'DoesNotExist')
                          != (has(self.values) && self.values.size() > 0)
                    maxItems: 64
                    nullable: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that must all be present with these values.
                    maxProperties: 64
                    nullable: true
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: must not be empty
                  rule: self.?matchLabels.orValue({}).size() + self.?matchExpressions.orValue([]).size()
                    > 0
                - message: cannot change, since the workloads' selectors cannot
                  rule: '(has(self.matchLabels) ? has(oldSelf.matchLabels) && self.matchLabels
                    == oldSelf.matchLabels : !has(oldSelf.matchLabels)) && (has(self.matchExpressions)
                    ? has(oldSelf.matchExpressions) && self.matchExpressions == oldSelf.matchExpressions
                    : !has(oldSelf.matchExpressions))'
              template:
                description: The workload that each subset runs. Set exactly one of
                  the four templates.
                properties:
                  advancedStatefulSetTemplate:
                    description: Makes each subset an OpenKruise Advanced StatefulSet.
                      OpenKruise must be installed.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 63
                              nullable: true
                              type: string
                            nullable: true
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        properties:
                          podManagementPolicy:
                            allOf:
                            - enum:
                              - ""
                              - OrderedReady
                              - Parallel
                            nullable: true
                            type: string
                          replicas:
                            nullable: true
                            type: integer
                          serviceName:
                            maxLength: 253
                            nullable: true
                            type: string
                          template:
                            nullable: true
                            properties:
                              metadata:
                                nullable: true
                                properties:
                                  labels:
                                    additionalProperties:
                                      maxLength: 63
                                      nullable: true
                                      type: string
                                    nullable: true
                                    type: object
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          updateStrategy:
                            nullable: true
                            properties:
                              rollingUpdate:
                                nullable: true
                                properties:
                                  partition:
                                    nullable: true
                                    type: integer
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                maxLength: 63
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: rollingUpdate.partition must be left out; set
                                spec.updateStrategy.manualUpdate.partitions
                              rule: self.?type.orValue('') != 'RollingUpdate' || !self.?rollingUpdate.?partition.hasValue()
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: replicas must be left out; set spec.replicas
                          rule: '!has(self.replicas)'
                        - message: serviceName cannot change, since a StatefulSet's
                            cannot
                          rule: '(has(self.serviceName) ? self.serviceName : '''') ==
                            (has(oldSelf.serviceName) ? oldSelf.serviceName : '''')'
                        - message: podManagementPolicy cannot change, since a StatefulSet's
                            cannot
                          rule: (self.?podManagementPolicy.orValue('') == 'Parallel')
                            == (oldSelf.?podManagementPolicy.orValue('') == 'Parallel')
                    required:
                    - spec
                    type: object
                  cloneSetTemplate:
                    description: Makes each subset an OpenKruise CloneSet, written in
                      its v1alpha1 or v1beta1 shape. OpenKruise must be installed.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                  deploymentTemplate:
                    description: Makes each subset an apps/v1 Deployment.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 63
                              nullable: true
                              type: string
                            nullable: true
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        properties:
                          replicas:
                            nullable: true
                            type: integer
                          template:
                            nullable: true
                            properties:
                              metadata:
                                nullable: true
                                properties:
                                  labels:
                                    additionalProperties:
                                      maxLength: 63
                                      nullable: true
                                      type: string
                                    nullable: true
                                    type: object
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: replicas must be left out; set spec.replicas
                          rule: '!has(self.replicas)'
                    required:
                    - spec
                    type: object
                  statefulSetTemplate:
                    description: Makes each subset an apps/v1 StatefulSet.
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the workloads.
                        nullable: true
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 63
                              nullable: true
                              type: string
                            nullable: true
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: The workload's spec, passed on whole. Trefoil sets
                          its replicas, selector and partition.
                        properties:
                          podManagementPolicy:
                            allOf:
                            - enum:
                              - ""
                              - OrderedReady
                              - Parallel
                            nullable: true
                            type: string
                          replicas:
                            nullable: true
                            type: integer
                          serviceName:
                            maxLength: 253
                            nullable: true
                            type: string
                          template:
                            nullable: true
                            properties:
                              metadata:
                                nullable: true
                                properties:
                                  labels:
                                    additionalProperties:
                                      maxLength: 63
                                      nullable: true
                                      type: string
                                    nullable: true
                                    type: object
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          updateStrategy:
                            nullable: true
                            properties:
                              rollingUpdate:
                                nullable: true
                                properties:
                                  partition:
                                    nullable: true
                                    type: integer
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                maxLength: 63
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: rollingUpdate.partition must be left out; set
                                spec.updateStrategy.manualUpdate.partitions
                              rule: self.?type.orValue('') != 'RollingUpdate' || !self.?rollingUpdate.?partition.hasValue()
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: replicas must be left out; set spec.replicas
                          rule: '!has(self.replicas)'
                        - message: serviceName cannot change, since a StatefulSet's
                            cannot
                          rule: '(has(self.serviceName) ? self.serviceName : '''') ==
                            (has(oldSelf.serviceName) ? oldSelf.serviceName : '''')'
                        - message: podManagementPolicy cannot change, since a StatefulSet's
                            cannot
                          rule: (self.?podManagementPolicy.orValue('') == 'Parallel')
                            == (oldSelf.?podManagementPolicy.orValue('') == 'Parallel')
                    required:
                    - spec
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of deploymentTemplate, statefulSetTemplate,
                    advancedStatefulSetTemplate and cloneSetTemplate
                  rule: '[has(self.deploymentTemplate), has(self.statefulSetTemplate),
                    has(self.advancedStatefulSetTemplate), has(self.cloneSetTemplate)].exists_one(set,
                    set)'
              topology:
                description: The subsets, and how pods are divided among them.
                nullable: true
                properties:
                  rebalance:
                    description: How pods move between subsets when the shares change.
                    nullable: true
                    properties:
                      maxUnavailable:
                        description: 'How far below the total the available pods may
                          fall while pods move: a count, or a percentage that is rounded
                          down. Default 0, so a pod goes only once its replacement is
                          available. "100%" moves all at once.'
                        maximum: 2147483647
                        minimum: 0
                        nullable: true
                        pattern: ^(100|[0-9]{1,2})%$
                        x-kubernetes-int-or-string: true
                    type: object
                  scheduleStrategy:
                    description: Whether pods move on when a subset has no room for
                      them.
                    nullable: true
                    properties:
                      adaptive:
                        description: Settings for the type Adaptive.
                        nullable: true
                        properties:
                          moveBackAfterSeconds:
                            description: Seconds after a subset was found full until
                              the pods that left it try to return. Default never.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                          rescheduleCriticalSeconds:
                            description: Seconds that a pod may stay unschedulable before
                              its subset counts as full. Default 30.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                          reserveUnschedulablePods:
                            description: Keeps unschedulable pods waiting in their subset,
                              and runs stand-ins in later subsets until they start.
                              Only for Deployments and CloneSets.
                            nullable: true
                            type: boolean
                          unschedulableDuration:
                            description: Seconds until a full subset is tried again.
                              With reserveUnschedulablePods, seconds that a reserved
                              pod must be ready before its stand-in goes. Default 300.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                          unschedulableLastSeconds:
                            description: The older name of unschedulableDuration. It
                              wins when both are set.
                            format: int32
                            minimum: 0
                            nullable: true
                            type: integer
                        type: object
                      type:
                        allOf:
                        - enum:
                          - ""
                          - Fixed
                          - Adaptive
                        description: Fixed, the default, leaves pods pending in their
                          subset. Adaptive moves them to later subsets.
                        nullable: true
                        type: string
                    type: object
                  subsets:
                    description: One workload each. Earlier subsets are filled and updated
                      first.
                    items:
                      properties:
                        drain:
                          description: Gives the subset's share to the others.
                          nullable: true
                          type: boolean
                        hold:
                          description: Keeps the subset on its present template. It
                            still scales.
                          nullable: true
                          type: boolean
                        maxReplicas:
                          description: 'The most pods that the subset gets: a count
                            or a percentage. Default unlimited.'
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        minReplicas:
                          description: 'The pods that the subset gets before any subset
                            is filled: a count or a percentage. Default 0.'
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        name:
                          description: Identifies the subset; a DNS label. Renaming
                            a subset replaces its workload.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        nodeSelectorTerm:
                          description: The nodes of this subset. It is added to every
                            term of the pods' required node affinity.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: Requirements on the node's labels.
                              items:
                                description: A requirement on one key.
                                properties:
                                  key:
                                    description: The label or field that is tested.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                    type: string
                                  values:
                                    description: At least one for In and NotIn, none
                                      for Exists and DoesNotExist, one for Gt and Lt.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: values must be empty for Exists and DoesNotExist,
                                    and not empty for other operators
                                  rule: (self.operator == 'Exists' || self.operator
                                    == 'DoesNotExist') != (has(self.values) && self.values.size()
                                    > 0)
                              maxItems: 64
                              nullable: true
                              type: array
                            matchFields:
                              description: Requirements on the node's fields. Kubernetes
                                supports only metadata.name.
                              items:
                                description: A requirement on one key.
                                properties:
                                  key:
                                    description: The label or field that is tested.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    type: string
                                  values:
                                    description: At least one for In and NotIn, none
                                      for Exists and DoesNotExist, one for Gt and Lt.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: values must be empty for Exists and DoesNotExist,
                                    and not empty for other operators
                                  rule: (self.operator == 'Exists' || self.operator
                                    == 'DoesNotExist') != (has(self.values) && self.values.size()
                                    > 0)
                              maxItems: 64
                              nullable: true
                              type: array
                          type: object
                        patch:
                          description: A strategic merge patch on the pod template,
                            so its top-level keys are metadata and spec of a pod.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          description: 'The subset''s exact share: a count, or a percentage
                            of spec.replicas such as "30%". Subsets without one divide
                            the rest evenly.'
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        tolerations:
                          description: Added to the pods' tolerations.
                          items:
                            description: A toleration, as in a pod.
                            properties:
                              effect:
                                allOf:
                                - enum:
                                  - ""
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                description: The taint's effect. Empty matches all.
                                nullable: true
                                type: string
                              key:
                                description: The taint's key. Empty, with operator Exists,
                                  matches every taint.
                                maxLength: 317
                                nullable: true
                                type: string
                              operator:
                                allOf:
                                - enum:
                                  - ""
                                  - Equal
                                  - Exists
                                  - Gt
                                  - Lt
                                description: Exists or Equal. Default Equal.
                                nullable: true
                                type: string
                              tolerationSeconds:
                                description: How long a NoExecute taint is tolerated.
                                  Default forever.
                                format: int64
                                nullable: true
                                type: integer
                              value:
                                description: The taint's value. Must be empty with operator
                                  Exists.
                                maxLength: 63
                                nullable: true
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: the operator Exists takes no value, and any other
                                needs a key
                              rule: 'self.?operator.orValue('''') == ''Exists'' ? self.?value.orValue('''')
                                == '''' : self.?key.orValue('''') != '''''
                            - message: tolerationSeconds needs the effect NoExecute
                              rule: '!has(self.tolerationSeconds) || self.?effect.orValue('''')
                                == ''NoExecute'''
                          maxItems: 64
                          nullable: true
                          type: array
                        weight:
                          description: Divides the pods in proportion, within any bounds.
                            Where some subsets have a weight, the others have 1.
                          format: uint32
                          maximum: 1000000
                          minimum: 0
                          nullable: true
                          type: integer
                        workloadPatch:
                          description: 'A strategic merge patch on the workload: its
                            labels, annotations, strategy or claim templates.'
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: minReplicas must not exceed maxReplicas
                        rule: '!has(self.minReplicas) || !has(self.maxReplicas) || type(self.minReplicas)
                          != int || type(self.maxReplicas) != int || int(self.minReplicas)
                          <= int(self.maxReplicas)'
                    maxItems: 256
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: replicas on one subset rules out minReplicas and maxReplicas
                        on all
                      rule: '!self.exists(s, has(s.replicas)) || !self.exists(s, has(s.minReplicas)
                        || has(s.maxReplicas))'
                    - message: replicas on one subset rules out weight on all
                      rule: '!self.exists(s, has(s.replicas)) || !self.exists(s, has(s.weight))'
                    - message: at least one subset must not be drained
                      rule: self.size() == 0 || self.exists(s, !s.?drain.orValue(false))
                    - message: at least one subset must have no maxReplicas
                      rule: self.size() == 0 || self.exists(s, !has(s.maxReplicas))
                type: object
                x-kubernetes-validations:
                - message: under the scheduleStrategy Adaptive, subsets take minReplicas
                    and maxReplicas, not replicas
                  rule: self.?scheduleStrategy.?type.orValue('') != 'Adaptive' || !has(self.subsets)
                    || !self.subsets.exists(s, has(s.replicas))
              updateStrategy:
                description: How a change reaches the subsets.
                nullable: true
                properties:
                  manualUpdate:
                    description: Holds pods back from an update.
                    nullable: true
                    properties:
                      partitions:
                        additionalProperties:
                          format: int32
                          minimum: 0
                          nullable: true
                          type: integer
                        description: For each subset by name, how many pods stay on
                          the old revision. Default 0. Deployments have no partition.
                        maxProperties: 256
                        nullable: true
                        type: object
                    type: object
                  paused:
                    description: While true, no subset takes a new revision. Scaling
                      and an abort go on.
                    nullable: true
                    type: boolean
                  sequential:
                    description: Settings for the type Sequential.
                    nullable: true
                    properties:
                      maxUnavailableSubsets:
                        description: How many subsets may be unready, counting the one
                          that rolls but none that is held or drained. Default 1 for
                          StatefulSets and Advanced StatefulSets, and otherwise no limit.
                        format: uint32
                        minimum: 1
                        nullable: true
                        type: integer
                      onFailure:
                        allOf:
                        - enum:
                          - ""
                          - Wait
                          - Abort
                        description: What happens at the deadline. Wait, the default,
                          reports Stalled. Abort also returns to the stable revision.
                        nullable: true
                        type: string
                      pauseAfter:
                        description: The subsets after which a rollout waits for the
                          annotation trefoil.dev/promote.
                        items:
                          maxLength: 63
                          type: string
                        maxItems: 256
                        nullable: true
                        type: array
                      progressDeadlineSeconds:
                        description: How long one subset may go without a further pod
                          that is updated and ready. Default 600.
                        format: int32
                        minimum: 1
                        nullable: true
                        type: integer
                      soakSeconds:
                        description: How long a subset must stay ready on a new revision
                          before the next one starts. Default 0.
                        format: int32
                        minimum: 0
                        nullable: true
                        type: integer
                    type: object
                  type:
                    allOf:
                    - enum:
                      - ""
                      - Manual
                      - Sequential
                    description: Manual, the default, updates all subsets at once. Sequential
                      updates them in list order, each after the one before is ready.
                      Partitions apply to both.
                    nullable: true
                    type: string
                type: object
            required:
            - selector
            - template
            type: object
            x-kubernetes-validations:
            - message: selector does not match template.deploymentTemplate.metadata.labels
              rule: '!has(self.template.deploymentTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.deploymentTemplate.?metadata.?labels[?key].hasValue()
                && self.template.deploymentTemplate.metadata.labels[key] == self.selector.matchLabels[key])'
            - message: selector does not match template.deploymentTemplate.spec.template.metadata.labels
              rule: '!has(self.template.deploymentTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.deploymentTemplate.?spec.?template.?metadata.?labels[?key].hasValue()
                && self.template.deploymentTemplate.spec.template.metadata.labels[key]
                == self.selector.matchLabels[key])'
            - message: selector does not match template.statefulSetTemplate.metadata.labels
              rule: '!has(self.template.statefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.statefulSetTemplate.?metadata.?labels[?key].hasValue()
                && self.template.statefulSetTemplate.metadata.labels[key] == self.selector.matchLabels[key])'
            - message: selector does not match template.statefulSetTemplate.spec.template.metadata.labels
              rule: '!has(self.template.statefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.statefulSetTemplate.?spec.?template.?metadata.?labels[?key].hasValue()
                && self.template.statefulSetTemplate.spec.template.metadata.labels[key]
                == self.selector.matchLabels[key])'
            - message: selector does not match template.advancedStatefulSetTemplate.metadata.labels
              rule: '!has(self.template.advancedStatefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.advancedStatefulSetTemplate.?metadata.?labels[?key].hasValue()
                && self.template.advancedStatefulSetTemplate.metadata.labels[key] ==
                self.selector.matchLabels[key])'
            - message: selector does not match template.advancedStatefulSetTemplate.spec.template.metadata.labels
              rule: '!has(self.template.advancedStatefulSetTemplate) || !has(self.selector.matchLabels)
                || self.selector.matchLabels.all(key, self.template.advancedStatefulSetTemplate.?spec.?template.?metadata.?labels[?key].hasValue()
                && self.template.advancedStatefulSetTemplate.spec.template.metadata.labels[key]
                == self.selector.matchLabels[key])'
            - message: topology.scheduleStrategy.adaptive.reserveUnschedulablePods needs
                a deploymentTemplate or a cloneSetTemplate
              rule: self.?topology.?scheduleStrategy.?type.orValue('') != 'Adaptive'
                || !self.topology.scheduleStrategy.?adaptive.?reserveUnschedulablePods.orValue(false)
                || !(has(self.template.statefulSetTemplate) || has(self.template.advancedStatefulSetTemplate))
            - message: every key of updateStrategy.manualUpdate.partitions must name
                a subset
              rule: '!self.?updateStrategy.?manualUpdate.?partitions.hasValue() || self.updateStrategy.manualUpdate.partitions.size()
                == (self.?topology.?subsets.hasValue() ? self.topology.subsets.filter(s,
                s.name in self.updateStrategy.manualUpdate.partitions).size() : 0)'
            - message: every entry of updateStrategy.sequential.pauseAfter must name
                a subset
              rule: '!self.?updateStrategy.?sequential.?pauseAfter.hasValue() || self.updateStrategy.sequential.pauseAfter.all(name,
                self.?topology.?subsets.hasValue() && self.topology.subsets.exists(s,
                s.name == name))'
          status:
            default:
              observedGeneration: -1
            description: The state of the workloads.
            properties:
              collisionCount:
                description: Never written; kept for objects that have it.
                format: int32
                type: integer
              conditions:
                description: The object's state, one aspect each.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last flipped.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: What is awaited or what to fix.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged for.
                      format: int64
                      type: integer
                    reason:
                      default: ""
                      description: The cause, as one word in PascalCase.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentRevision:
                description: 'The stable ControllerRevision: the last that every subset
                  proved.'
                type: string
              heldSubsets:
                description: The names of the subsets that are held, separated by commas.
                type: string
              labelSelector:
                description: The pod selector as a string, for autoscalers.
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes; -1
                  until the first visit.
                format: int64
                type: integer
              readyReplicas:
                description: Pods that are ready.
                format: int32
                type: integer
              replicas:
                description: Pods that exist, leaving out reserved ones.
                format: int32
                type: integer
              reservedPods:
                description: Pods that are kept waiting for room while stand-ins run
                  elsewhere.
                format: int32
                type: integer
              subsetReplicas:
                additionalProperties:
                  format: int32
                  type: integer
                description: The pods allocated to each subset, by name.
                type: object
              subsetStatuses:
                description: One entry per subset.
                items:
                  properties:
                    conditions:
                      description: Schedulable, under the schedule strategy Adaptive.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When the status last flipped.
                            format: date-time
                            type: string
                          message:
                            description: What the reason means.
                            type: string
                          reason:
                            description: reschedule, recover or created.
                            type: string
                          status:
                            description: True, False or Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: Which aspect this is.
                            type: string
                        required:
                        - status
                        - type
                        type: object
                      type: array
                    drained:
                      default: false
                      description: Whether its share goes to the others.
                      type: boolean
                    held:
                      default: false
                      description: Whether it is kept on its present template.
                      type: boolean
                    name:
                      default: ""
                      description: The subset's name.
                      type: string
                    partition:
                      default: 0
                      description: How many of its pods stay on the old revision.
                      format: int32
                      type: integer
                    readyReplicas:
                      default: 0
                      description: Its pods that are ready.
                      format: int32
                      type: integer
                    replicas:
                      default: 0
                      description: The pods allocated to it.
                      format: int32
                      type: integer
                    reservedPods:
                      default: 0
                      description: Its pods that are kept waiting for room.
                      format: int32
                      type: integer
                    revision:
                      description: The ControllerRevision that its workload has.
                      type: string
                    updatedReadyReplicas:
                      default: 0
                      description: Those of them that are ready.
                      format: int32
                      type: integer
                    updatedReplicas:
                      default: 0
                      description: Its pods that run the template that the spec gives
                        it.
                      format: int32
                      type: integer
                  type: object
                type: array
              updateStatus:
                description: The update's target and partitions.
                properties:
                  currentPartitions:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: How many pods of each subset stay on the old revision.
                    type: object
                  updatedRevision:
                    description: The ControllerRevision of the spec.
                    type: string
                type: object
              updatedReadyReplicas:
                description: Pods that run their subset's present template and are ready.
                format: int32
                type: integer
              updatedReplicas:
                description: Pods that run their subset's present template.
                format: int32
                type: integer
              updatedRevision:
                description: The ControllerRevision of the spec.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-system:trefoil
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - apps.kubeblocks.io
    resources:
    - componentdefinitions
    verbs:
    - list
    - watch
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - k0smotron.io
    resources:
    - jointokenrequests
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters/status
    - jointokenrequests/status
    verbs:
    - patch
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters/finalizers
    - jointokenrequests/finalizers
    verbs:
    - update
  - apiGroups:
    - trefoil.dev
    resources:
    - kubeconfigrequests
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - trefoil.dev
    resources:
    - clusterrestores
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - trefoil.dev
    resources:
    - kubeconfigrequests/status
    - clusterrestores/status
    verbs:
    - patch
  - apiGroups:
    - trefoil.dev
    resources:
    - kubeconfigrequests/finalizers
    verbs:
    - update
  - apiGroups:
    - ""
    resources:
    - services
    - configmaps
    - secrets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingresses
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - tlsroutes
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - batch
    resources:
    - cronjobs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - list
    - watch
    - create
    - delete
  - apiGroups:
    - ""
    resources:
    - pods/log
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
    - watch
    - delete
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - list
  - apiGroups:
    - experimental.kubeblocks.io
    resources:
    - nodecountscalers
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - experimental.kubeblocks.io
    resources:
    - nodecountscalers/status
    verbs:
    - patch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - list
    - watch
  - apiGroups:
    - apps.kubeblocks.io
    resources:
    - clusters
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - apps.kubeblocks.io
    resources:
    - components
    verbs:
    - list
    - watch
  - apiGroups:
    - workloads.kubeblocks.io
    resources:
    - instancesets
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    - statefulsets
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments/scale
    - statefulsets/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments
    verbs:
    - list
    - watch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters
    verbs:
    - list
    - watch
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments/status
    verbs:
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments/finalizers
    verbs:
    - update
  - apiGroups:
    - apps
    resources:
    - controllerrevisions
    - deployments
    - statefulsets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - apps.kruise.io
    resources:
    - clonesets
    - statefulsets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    verbs:
    - list
    - watch
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-system:trefoil:edit
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [k0smotron.io]
    resources: ["clusters","clusters/scale","jointokenrequests"]
    verbs: ["create","update","patch","delete","deletecollection"]
  - apiGroups: [experimental.kubeblocks.io]
    resources: ["nodecountscalers"]
    verbs: ["create","update","patch","delete","deletecollection"]
  - apiGroups: [apps.kruise.io]
    resources: ["uniteddeployments","uniteddeployments/scale"]
    verbs: ["create","update","patch","delete","deletecollection"]
  - apiGroups: [trefoil.dev]
    resources: [kubeconfigrequests, clusterrestores]
    verbs: ["create","update","patch","delete","deletecollection"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-system:trefoil:view
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [k0smotron.io]
    resources: ["clusters","clusters/scale","jointokenrequests"]
    verbs: ["get","list","watch"]
  - apiGroups: [experimental.kubeblocks.io]
    resources: ["nodecountscalers"]
    verbs: ["get","list","watch"]
  - apiGroups: [apps.kruise.io]
    resources: ["uniteddeployments","uniteddeployments/scale"]
    verbs: ["get","list","watch"]
  - apiGroups: [trefoil.dev]
    resources: [kubeconfigrequests, clusterrestores]
    verbs: ["get","list","watch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trefoil-system:trefoil
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trefoil-system:trefoil
subjects:
  - kind: ServiceAccount
    name: trefoil
    namespace: "trefoil-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trefoil-election
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - trefoil
    resources:
    - leases
    verbs:
    - get
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trefoil-election
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trefoil-election
subjects:
  - kind: ServiceAccount
    name: trefoil
    namespace: "trefoil-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trefoil
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: trefoil
      app.kubernetes.io/instance: "trefoil"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trefoil
        app.kubernetes.io/instance: "trefoil"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/managed-by: kubectl
    spec:
      serviceAccountName: trefoil
      # Otherwise a Service called trefoil-namespace would set TREFOIL_NAMESPACE_PORT and the like.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: trefoil
          image: "trefoil:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --http-addr=[::]:8080
            - --log-format=json
            - --controllers=control-plane,node-count-scaler,united-deployment
            - --job-image=trefoil:0.1.0
            - "--control-plane-defaults={\"etcd\":{\"resources\":{}},\"imagePullSecrets\":[],\"nodeSelector\":{},\"registry\":\"\",\"resources\":{},\"tolerations\":[]}"
          env:
            - name: RUST_LOG
              value: "info"
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trefoil-system.trefoil.deletion-protection
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        trefoil.dev/deletion-protection: "true"
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}
  validations:
    - expression: "false"
      reason: Forbidden
      message: it is protected; to delete it, first remove its label trefoil.dev/deletion-protection
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trefoil-system.trefoil.deletion-protection
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: trefoil-system.trefoil.deletion-protection
  validationActions: [Deny]
