//! What a rotation has done and asked in the hosted cluster.

use crate::hosted::x509::Pair;

pub enum Errand {
    Survey(Survey),
    Proof(Proof),
}

/// Restarts k0s's add-ons where they need it, and finds what the next phase would cut off.
pub struct Survey {
    pub gate: String,
    /// Whether each Node must have been prepared for the gate.
    pub needs_nodes: bool,
    /// The ID of a CA that the add-ons have to read anew, once it has been published to pods.
    pub new_ca: Option<String>,
    /// The ID of the key that now signs every token.
    pub new_signer: Option<String>,
    /// Whether the management cluster of a remote Cluster has yet to say that its requests follow `new_signer`.
    pub awaits_management: bool,
    /// The hash that the workers' proxies must have.
    pub proxies: Option<String>,
}

/// Has add-ons forget the authorities that have gone, and tries a certificate of each on the API server.
pub struct Proof {
    /// Those that could sign an administrator's certificate.
    pub signers: Vec<Pair>,
    pub retired_ids: Vec<String>,
    pub connections: usize,
}

#[derive(Clone, Default)]
pub struct Findings {
    pub has_nodes: bool,
    /// What follows by itself.
    pub following: Vec<String>,
    /// What needs a person.
    pub stuck: Vec<String>,
}
