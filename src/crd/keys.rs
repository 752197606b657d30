//! Every label, annotation and finalizer that Trefoil stores or obeys. Clusters hold them, so none may change.

/// Starts each key that only Trefoil writes.
pub const OWN_PREFIX: &str = "trefoil.dev/";

// On objects of any of Trefoil's kinds.

/// `"true"` stops changes to the object's children and targets.
pub const PAUSED_ANNOTATION: &str = "trefoil.dev/paused";

/// `"true"` on any object makes the chart's admission policy refuse its deletion.
pub const PROTECTION_LABEL: &str = "trefoil.dev/deletion-protection";

// On children.

/// The hash of what the child was rendered from: 16 hex digits, or two such joined by a dot on a subset's workload.
pub const INPUTS_ANNOTATION: &str = "trefoil.dev/inputs-hash";
/// The hash of the content as the server stored it, in the same form, or `generation-<n>` until that is known.
pub const SPEC_ANNOTATION: &str = "trefoil.dev/spec-hash";
/// The keys that Trefoil set on a subset's workload, as `<label>,<label>;<annotation>,<annotation>`.
pub const MANAGED_KEYS_ANNOTATION: &str = "trefoil.dev/managed-keys";
/// The label keys that Trefoil set on any other child, separated by commas.
pub const LABEL_KEYS_ANNOTATION: &str = "trefoil.dev/label-keys";
/// The annotation keys that Trefoil set on such a child, separated by commas.
pub const ANNOTATION_KEYS_ANNOTATION: &str = "trefoil.dev/annotation-keys";
/// On a pod template: the time of a `kubectl rollout restart`. Taking it off would restart the pods again.
pub const RESTARTED_AT_ANNOTATION: &str = "kubectl.kubernetes.io/restartedAt";
/// On a pod template: what Reloader last restarted the pods for.
pub const RELOADED_ANNOTATION: &str = "reloader.stakater.com/last-reloaded-from";
/// `"true"` on a child whose content a webhook changes anew on every write. Its spec hash stays `generation-<n>`.
pub const MUTATED_ANNOTATION: &str = "trefoil.dev/mutated-on-write";
/// On a pod: the revision that its workload's own controller gave it.
pub const NATIVE_REVISION_LABEL: &str = "controller-revision-hash";

// NodeCountScaler.

/// On the scaler: its target, and each component's recent counts, as JSON.
pub const SCALE_RECORD_ANNOTATION: &str = "trefoil.dev/scale-record";

// UnitedDeployment.

/// On the UnitedDeployment: a JSON map from subset to workload name, for those that lack the usual name.
pub const WORKLOAD_NAMES_ANNOTATION: &str = "trefoil.dev/workload-names";
/// On the spec's ControllerRevision: the stable revisions, the aborts, and how far this one has come, as JSON.
/// Its first form was on the UnitedDeployment.
pub const ROLLOUT_ANNOTATION: &str = "trefoil.dev/rollout";
/// On the UnitedDeployment: `<revision>[,force][,full]`, which passes a gate or a soak. Trefoil removes it.
pub const PROMOTE_ANNOTATION: &str = "trefoil.dev/promote";
/// On the UnitedDeployment: a revision in whose place the stable one runs.
pub const ABORT_ANNOTATION: &str = "trefoil.dev/abort";
/// On the UnitedDeployment: an aborted revision that is to be tried again. Trefoil removes it.
pub const RETRY_ANNOTATION: &str = "trefoil.dev/retry";
/// On the UnitedDeployment: commands such as `hold a, drain b, pause`. Trefoil records them, and removes it.
pub const COMMAND_ANNOTATION: &str = "trefoil.dev/command";
/// `"PerSubset"` on a workload whose size is left to a scaler.
pub const SIZING_ANNOTATION: &str = "trefoil.dev/sizing";
/// On a workload: the partition, `paused` and `whenScaled` that it would have if Trefoil did not override them, as JSON.
pub const OVERRIDDEN_ANNOTATION: &str = "trefoil.dev/overridden";
/// In its pod template: the time of a `kubectl trefoil restart`, which makes a new revision.
pub const RESTART_ANNOTATION: &str = "trefoil.dev/restarted-at";
/// On the UnitedDeployment, and copied to its newest ControllerRevision.
pub const CHANGE_CAUSE_ANNOTATION: &str = "kubernetes.io/change-cause";
/// On a ControllerRevision whose data has only the template: the subsets' placement and patches, as a JSON list.
pub const SUBSETS_ANNOTATION: &str = "trefoil.dev/subsets";
/// On workloads and pods: the subset's name.
pub const SUBSET_LABEL: &str = "apps.kruise.io/subset-name";
/// On a workload, the name of the ControllerRevision that it was rendered from. On pods, that of their template.
pub const REVISION_LABEL: &str = "apps.kruise.io/controller-revision-hash";
/// On a workload: the subset's `patch` as JSON, or nothing.
pub const SUBSET_PATCH_ANNOTATION: &str = "apps.kruise.io/subset-patch";
/// On a workload that Kruise made and that was up to date: `<pod template hash>/<revision>`.
pub const ADOPTED_ANNOTATION: &str = "trefoil.dev/adopted";
/// On pods, while unschedulable ones are reserved: `"true"` or `"false"`.
pub const RESERVED_LABEL: &str = "apps.kruise.io/united-deployment-reserved-pod";
/// On a ControllerRevision: the last part of its name.
pub const REVISION_HASH_LABEL: &str = "controller.kubernetes.io/hash";

// On a Cluster.

pub const CLUSTER_FINALIZER: &str = "k0smotron.io/finalizer";
/// The k0s image tag to run while the spec names none. On whatever holds the data: the newest that has run.
pub const K0S_VERSION_ANNOTATION: &str = "trefoil.dev/k0s-version";
/// The etcd image to run while the spec names none. On whatever holds the data: the newest that has run.
pub const ETCD_IMAGE_ANNOTATION: &str = "trefoil.dev/etcd-image";
/// `"true"` lifts the rules on versions, as after restoring an older snapshot.
pub const ANY_VERSION_ANNOTATION: &str = "trefoil.dev/allow-any-version";
/// `"true"` once etcd has run. Annotations travel with a backup, as status does not.
pub const FOUNDED_ANNOTATION: &str = "trefoil.dev/etcd-founded";
/// How many claims held the data when the Cluster last ran.
pub const DATA_CLAIMS_ANNOTATION: &str = "trefoil.dev/data-claims";
/// The UID of a control-plane pod that may be replaced although the data is in its emptyDir.
pub const DISCARD_ANNOTATION: &str = "trefoil.dev/discard-data";
/// Followed by a field's name, holds as JSON what k0smotron's conversion dropped from a v1beta1 `service`.
pub const DROPPED_SERVICE_PREFIX: &str = "k0smotron.io/conversion-dropped-service.";

/// A new value takes a backup. The Job carries the value that it answers.
pub const BACKUP_REQUESTED_ANNOTATION: &str = "trefoil.dev/backup-requested";
/// A new value lists the store. The Job carries the value that it answers.
pub const LIST_REQUESTED_ANNOTATION: &str = "trefoil.dev/list-requested";
/// The last backups of earlier Clusters of this name whose data is not wanted, separated by commas, or `all`.
pub const IGNORE_BACKUPS_ANNOTATION: &str = "trefoil.dev/ignore-backups";
/// The ClusterRestore whose turn it is, as JSON.
pub const RESTORE_ORDER_ANNOTATION: &str = "trefoil.dev/restore-order";
/// Also on whatever holds the data: what the keys in etcd start with, for data from a backup.
pub const ETCD_PREFIX_ANNOTATION: &str = "trefoil.dev/etcd-prefix";

/// Also on whatever holds the data: `<API port>,<konnectivity port>`, for a NodePort Cluster whose spec names none.
pub const NODE_PORTS_ANNOTATION: &str = "trefoil.dev/node-ports";
/// `"true"` gives requests to containers that have no resources. A new Cluster gets it.
pub const DEFAULT_REQUESTS_ANNOTATION: &str = "trefoil.dev/default-requests";
/// A hash of the copy that Trefoil keeps of its annotations. Without it, those that are missing are put back.
pub const COPY_HASH_ANNOTATION: &str = "trefoil.dev/annotations-hash";

// On a Cluster that a K0smotronControlPlane or a remote Cluster stands in front of.

/// Which object that is, and what it has last passed on, as JSON.
pub const FRONT_ANNOTATION: &str = "trefoil.dev/front";
/// The UIDs of the objects that control children which k0smotron made, separated by commas. Trefoil removes it.
pub const FORMER_OWNERS_ANNOTATION: &str = "trefoil.dev/former-owners";

// On a remote Cluster.

/// The UID of its host's namespace `kube-system`.
pub const HOST_ANNOTATION: &str = "trefoil.dev/host-id";
/// `"true"` lets the Cluster go without a word to its host.
pub const ABANDON_ANNOTATION: &str = "trefoil.dev/abandon-host";
/// The word from a message about a Cluster in the host that is not this one's. It works once.
pub const TAKE_OVER_ANNOTATION: &str = "trefoil.dev/take-over";

// Cluster API's.

pub const CONTROL_PLANE_FINALIZER: &str = "k0smotron.controlplane.cluster.x-k8s.io";
/// On a CRD: `clusterctl move` takes the kind along.
pub const CLUSTERCTL_LABEL: &str = "clusterctl.cluster.x-k8s.io";
/// On any object: `clusterctl move` takes it along, although nothing owns it.
pub const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
/// With any value, `clusterctl move` waits.
pub const BLOCK_MOVE_ANNOTATION: &str = "clusterctl.cluster.x-k8s.io/block-move";
/// `clusterctl move` sets it on an object that it has copied, and then deletes that.
pub const MOVED_ANNOTATION: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
/// With any value, on a K0smotronControlPlane: only its status is written.
pub const CLUSTER_API_PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";
/// `k0smotron` on an infrastructure cluster that its own provider leaves alone.
pub const MANAGED_BY_ANNOTATION: &str = "cluster.x-k8s.io/managed-by";
/// On Cluster API's Cluster: `kube-system:<UID of that namespace in the hosted cluster>`.
pub const CLUSTER_ID_ANNOTATION: &str = "k0sproject.io/cluster-id";
/// On Cluster API's Cluster: the address ranges that its control plane has, as JSON, in case that is made again.
pub const NETWORK_ANNOTATION: &str = "trefoil.dev/network";
/// k0smotron sets it on the Cluster of a K0smotronControlPlane.
pub const SPEC_HASH_ANNOTATION: &str = "k0smotron.io/cluster-spec-hash";

// On a Cluster's children.

/// On the first generated authority, or else the kubeconfig: the Cluster's UID and Trefoil's annotations on it, as JSON.
pub const COPY_ANNOTATION: &str = "trefoil.dev/cluster-annotations";
/// On etcd's claims: the last backup, the last failure and what the store holds, as JSON.
pub const BACKUP_RECORD_ANNOTATION: &str = "trefoil.dev/backup-record";
/// On a restore's Secret and then on etcd's first claim: how far it has come, as JSON. A ClusterRestore has a report.
pub const RESTORE_RECORD_ANNOTATION: &str = "trefoil.dev/restore-record";
/// On whatever holds the data: a hash for each ClusterRestore that was carried out, separated by commas.
pub const RESTORES_ANNOTATION: &str = "trefoil.dev/restores";
/// On whatever holds the data: the UIDs of the last ClusterRestores that were undone, separated by commas.
pub const UNDONE_ANNOTATION: &str = "trefoil.dev/restores-undone";
/// On whatever holds the data: the backup that `restoreFrom` brought, as JSON.
pub const ORIGIN_ANNOTATION: &str = "trefoil.dev/restored-from";
/// On a restore's Job, `<restore's id>/<phase>`. On the Secret with the keys that it replaced, its id.
pub const JOB_STEP_ANNOTATION: &str = "trefoil.dev/restore-step";
/// `"true"` on a Job that only lists the store.
pub const LIST_ONLY_ANNOTATION: &str = "trefoil.dev/list-only";
/// On the Job of a backup or a listing: a hash of its store.
pub const JOB_STORE_ANNOTATION: &str = "trefoil.dev/store-hash";
/// On a claim that took the place of the one with the data: `"refused"`, until a person makes it `"accepted"`.
pub const REPLACEMENT_ANNOTATION: &str = "trefoil.dev/replacement";
/// `"true"` on a claim or Secret that has its deletion protection from its Cluster. `"outlasting"` once that Cluster
/// was deleted in spite of it.
pub const PROTECTION_INHERITED_ANNOTATION: &str = "trefoil.dev/protection-inherited";

/// The part of the Cluster, by which `patches` select a child.
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
/// On the Secrets that Trefoil maintains, which are the only ones that it watches: the Cluster's name.
pub const CLUSTER_LABEL: &str = "trefoil.dev/cluster";
/// The same, for Cluster API's tools.
pub const CLUSTER_API_LABEL: &str = "cluster.x-k8s.io/cluster-name";
/// On a Secret whose key pair Trefoil issued and did not adopt: an RFC 3339 time.
pub const ISSUED_ANNOTATION: &str = "trefoil.dev/issued-at";
/// On whatever holds or outlasts the data: `etcd`, `kine`, `NATS[ of <n>]` or `SQLite in <volume>[, file <path>]`.
pub const STORE_ANNOTATION: &str = "trefoil.dev/storage";
/// On whatever holds or outlasts a SQLite database that is not in an emptyDir: the path of its file.
pub const SQLITE_FILE_ANNOTATION: &str = "trefoil.dev/sqlite-file";
/// On the control-plane StatefulSet: the host name or IP address that its pods were given.
pub const ADDRESS_ANNOTATION: &str = "trefoil.dev/address";
/// On its pod template: 20 hex digits for the files of `manifests` and `mounts`, once they have been edited.
/// On the config ConfigMap: the same from before the first edit.
pub const CONTENTS_ANNOTATION: &str = "trefoil.dev/mounted-contents";
/// On the config ConfigMap: 20 hex digits for each object that `manifests` and `mounts` name, separated by commas.
pub const MOUNTED_OBJECTS_ANNOTATION: &str = "trefoil.dev/mounted-objects";
/// On the config ConfigMap: a digest of the key with which the pods encrypt each resource, as JSON.
pub const ENCRYPTION_KEYS_ANNOTATION: &str = "trefoil.dev/encryption-keys";
/// On the config ConfigMap: digests of the keys with which stored objects may be encrypted, as JSON.
pub const KEYS_IN_USE_ANNOTATION: &str = "trefoil.dev/keys-in-use";
/// On a Cluster: the ID from the message of `KeyChangeHeld`, with which those very keys are used all the same.
pub const ACCEPT_KEYS_ANNOTATION: &str = "trefoil.dev/accept-keys";
/// On the config ConfigMap, claims and authorities: the IDs of the keys that every pod trusts, and of those that have been retired, as JSON.
pub const TRUST_ANNOTATION: &str = "trefoil.dev/trusted-keys";
/// `"true"` on the Secret of the cluster CA or the front proxy's: every certificate in it is trusted, not just the first.
pub const TRUST_ALL_ANNOTATION: &str = "trefoil.dev/trust-all";
/// On whatever holds the data: `"true"` while it may need the key of `spec.encryption`, and `"false"` afterwards.
pub const ENCRYPTED_ANNOTATION: &str = "trefoil.dev/encrypted";
/// On the API Service, the config ConfigMap and whatever holds the data: the present and former API ports, as JSON.
pub const API_PORTS_ANNOTATION: &str = "trefoil.dev/api-ports";
/// On the config ConfigMap and whatever holds the data: the cluster IPs that the pods were given, as JSON.
pub const CLUSTER_IPS_ANNOTATION: &str = "trefoil.dev/cluster-ips";
/// On the control-plane pod template: 20 hex digits that change with whatever k0s reads only at start.
pub const START_INPUTS_ANNOTATION: &str = "trefoil.dev/start-inputs";
/// On its pod template: the RFC 3339 time of the last restart for k0s to reissue its own certificates.
pub const RENEWED_ANNOTATION: &str = "trefoil.dev/renewed-at";
/// On its pod template and on etcd's: a number that rises with each fix that only a rollout brings.
pub const TEMPLATE_REVISION_ANNOTATION: &str = "trefoil.dev/template-revision";
/// On either pod template: a hash of what the operator's defaults filled in, if they did.
pub const DEFAULTS_ANNOTATION: &str = "trefoil.dev/defaults-hash";
/// On either pod template: the first container's image, before the default registry replaced its own.
pub const IMAGE_ANNOTATION: &str = "trefoil.dev/image";
/// On etcd's pod template: 20 hex digits that change with the members' certificates. k0smotron's has none.
pub const CERTIFICATES_ANNOTATION: &str = "trefoil.dev/certificates";
/// On etcd's claims and their template: the storage class in the spec, whatever a patch made of it.
pub const CLASS_ANNOTATION: &str = "trefoil.dev/storage-class";
/// On etcd's claims and their template: the size in the spec, as a quantity.
pub const SIZE_ANNOTATION: &str = "trefoil.dev/initial-size";
/// On the hosted `ClusterConfig`: the spec that Trefoil last sent, as JSON.
pub const LAST_APPLIED_SPEC_ANNOTATION: &str = "trefoil.dev/last-applied-spec";

// JoinTokenRequest.

pub const JOIN_TOKEN_FINALIZER: &str = "jointokenrequests.k0smotron.io/finalizer";
/// On the request: the UID of its Cluster, which finds its requests by this when it is deleted.
pub const CLUSTER_UID_LABEL: &str = "k0smotron.io/cluster-uid";
/// On the request: the six characters of the id that its token has or will have.
pub const TOKEN_ID_ANNOTATION: &str = "trefoil.dev/token-id";
/// On the request: where k0smotron's conversion keeps the namespace of a v1beta1 `clusterRef`.
pub const CLUSTER_NAMESPACE_ANNOTATION: &str = "k0smotron.io/cluster-ref-namespace";
/// On the token's Secret: the request's name, shortened to 63 characters.
pub const REQUEST_LABEL: &str = "k0smotron.io/token-request";
/// On the token's Secret: the Cluster's name.
pub const TOKEN_CLUSTER_LABEL: &str = "k0smotron.io/cluster";
/// On the token's Secret: `worker` or `controller`.
pub const TOKEN_ROLE_LABEL: &str = "k0smotron.io/role";
/// On the token's Secret, and on a KubeconfigRequest that has had its kubeconfig: an RFC 3339 time.
pub const EXPIRY_ANNOTATION: &str = "trefoil.dev/expires-at";
/// On the hosted bootstrap token: its request, as `<namespace>/<name>`.
pub const REQUEST_ANNOTATION: &str = "trefoil.dev/request";

/// On the token's Secret, and on a KubeconfigRequest: the Cluster's last restore after which it was found to work.
pub const CHECKED_RESTORE_ANNOTATION: &str = "trefoil.dev/checked-restore";

// KubeconfigRequest and ClusterRestore. A KubeconfigRequest has `CLUSTER_UID_LABEL` too.

pub const REVOCATION_FINALIZER: &str = "trefoil.dev/revoke";
/// `"true"` on a KubeconfigRequest whose account was deleted in the hosted cluster, so that no restore brings it back.
pub const REVOKED_ANNOTATION: &str = "trefoil.dev/revoked";
pub const RESTORE_FINALIZER: &str = "trefoil.dev/restore";
/// On a ClusterRestore in a host: the UID of the management cluster's ClusterRestore that asked for it.
pub const RESTORE_FOR_ANNOTATION: &str = "trefoil.dev/restore-for";
/// On the same: the hosted tokens and accounts that requests in the management cluster ask for, separated by spaces.
pub const RESTORE_KEEPS_ANNOTATION: &str = "trefoil.dev/restore-keeps";
/// On a KubeconfigRequest: the ID of the key that has signed its token.
pub const KEY_ID_ANNOTATION: &str = "trefoil.dev/key-id";
/// On a kubeconfig's Secret: the request's name, shortened to 63 characters.
pub const KUBECONFIG_REQUEST_LABEL: &str = "trefoil.dev/kubeconfig-request";
/// On a kubeconfig's Secret: the UID of the hosted ServiceAccount to which its token is bound.
pub const ACCOUNT_ANNOTATION: &str = "trefoil.dev/account-uid";

// KeyRotation. It also obeys `PROMOTE_ANNOTATION`, as `<gate>[,force]`.

pub const ROTATION_FINALIZER: &str = "trefoil.dev/rotation";
/// On a rotation's Secret: how far it has come, as JSON.
pub const ROTATION_RECORD_ANNOTATION: &str = "trefoil.dev/rotation-record";
/// On a KeyRotation: what the Cluster's controller reports, as JSON.
pub const ROTATION_REPORT_ANNOTATION: &str = "trefoil.dev/rotation-report";
/// On a KeyRotation in a host: the UID of the management cluster's KeyRotation that asked for it.
pub const ROTATION_FOR_ANNOTATION: &str = "trefoil.dev/rotation-for";
/// On a KeyRotation in a host: the ID of the key that has signed the tokens of the management cluster's KubeconfigRequests.
pub const REQUESTS_SIGNER_ANNOTATION: &str = "trefoil.dev/requests-signer";
/// The gate for which a hosted Node has been prepared. As an annotation of an add-on's pod template, it restarts that.
pub const ROTATION_GATE_LABEL: &str = "trefoil.dev/key-rotation";
