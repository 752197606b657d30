//! What an operation that spans many reconciles keeps the Cluster's other features from doing.
//!
//! `restore/holds.rs` fills this in, and lists all that a restore holds back. A rotation holds back only a restore.

#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Holds {
    /// The control plane is not created, scaled or rolled out, and Trefoil writes nothing inside the tenant.
    pub control_plane: bool,
    /// etcd has this many pods whatever its members and claims suggest, and its membership does not change. A lone
    /// pod still restarts for a corrected spec.
    pub etcd_replicas: Option<usize>,
    pub keys: KeyHold,
    /// No backup or listing starts, and one that runs is stopped, since it could prune the backup that is needed.
    /// No rotation or change of the encryption takes a step either, and etcd is not scaled to zero.
    pub backups: bool,
    /// A Cluster whose claims are missing does not wait for them, since the operation makes the one that it needs.
    pub makes_claim: bool,
    /// The data is being replaced. Status judges neither it nor earlier backups, and a stopped etcd takes this release's pod template.
    pub data: bool,
    /// The etcd prefix may have changed, so a stopped control plane does not start on the template that it has.
    pub stopped_template: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyHold {
    /// A missing authority is generated only for a Cluster that has never had data.
    #[default]
    None,
    /// Nothing is generated, since the keys may come from a backup. Without keys, neither etcd nor k0s is made.
    AwaitBackup,
    /// Everything has stopped. Once the backup's keys are in place, etcd's authority is generated if it is missing.
    MayGenerateEtcd,
    /// Everything has stopped, and the Cluster is a clone, which gets authorities of its own.
    MayGenerateAll,
}
