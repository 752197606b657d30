//! Who holds which keys: the pods, a worker, the tokens of its pods, and the Secrets in etcd.

use std::collections::{BTreeMap, BTreeSet};

use crate::backup::at_rest::managed::PLAIN;
use crate::controllers::cluster::control_plane::hosted_spec::{Rewrite, Rewritten};
use crate::controllers::cluster::keys::plan::{Errand, Findings};
use crate::controllers::cluster::pki::Pki;
use crate::controllers::cluster::pki::trust::AUTHORITIES;
use crate::crd::cluster::CertificateType::{
    self, Admin, ApiserverEtcdClient, Ca, Encryption, Etcd, EtcdPeer, EtcdServer, Sa,
};
use crate::hosted::x509::{is_signed_by, key_ids, only_keys};

/// A kubelet replaces a token by then.
const TOKEN_MINUTES: i64 = 49;

/// The IDs of the keys that a pod has read. Under a leaf is the authority that signed it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    ids: BTreeMap<CertificateType, Vec<String>>,
    /// What the pod's template demands of the encryption.
    pub writer_check: Option<String>,
}

impl Keys {
    pub fn of(pki: &Pki, writer_check: Option<String>) -> Self {
        let mut keys: BTreeMap<_, _> = AUTHORITIES.map(|purpose| (purpose, pki.trusted_ids(purpose))).into();
        for leaf in [EtcdServer, EtcdPeer, ApiserverEtcdClient] {
            let (own, authority) = (pki.pair(leaf).unwrap(), pki.pair(Etcd).unwrap());
            keys.insert(leaf, Vec::from_iter(signer_among(&own.certificate, &authority.certificate)));
        }
        let encryption = keys.get_mut(&Encryption).unwrap();
        encryption.extend(encryption.is_empty().then(|| PLAIN.to_owned()));
        Self { ids: keys, writer_check }
    }

    pub fn all(&self, purpose: CertificateType) -> &[String] {
        &self.ids[&purpose]
    }

    pub fn first(&self, purpose: CertificateType) -> String {
        self.all(purpose).first().cloned().unwrap_or_else(|| format!("a stranger to {purpose:?}"))
    }

    pub fn trusts(&self, purpose: CertificateType, id: &String) -> bool {
        self.all(purpose).contains(id)
    }

    fn of_etcd(&self) -> [&[String]; 3] {
        [Etcd, EtcdServer, EtcdPeer].map(|purpose| self.all(purpose))
    }
}

pub fn signer_among(certificate: &str, authorities: &str) -> Option<String> {
    key_ids(authorities)
        .into_iter()
        .find(|id| is_signed_by(certificate, &only_keys(authorities, |it| it == id)))
}

#[derive(Default)]
pub struct Tenant {
    pub minutes: i64,
    /// What the StatefulSets were last told to roll out.
    pub template: Keys,
    /// Each with its pod's UID.
    pub servers: Vec<(u64, Keys)>,
    pub members: Vec<Keys>,
    pub worker: Worker,
    /// When each key last signed a token.
    pub tokens: BTreeMap<String, i64>,
    /// The keys under which some Secret is stored.
    pub stored: BTreeSet<String>,
    /// What the operator's memory holds of the rewrite.
    pub rewrite: Option<Rewrite>,
    pub rewritten: Option<Rewritten>,
    pub is_away: bool,
}

#[derive(Default)]
pub struct Worker {
    pub trusted: Vec<String>,
    pub signer: String,
    pub gate: String,
}

impl Tenant {
    pub fn new(keys: &Keys) -> Self {
        Self {
            template: keys.clone(),
            servers: (0..3).map(|uid| (uid, keys.clone())).collect(),
            members: vec![keys.clone(); 3],
            worker: Worker { trusted: keys.all(Ca).into(), signer: keys.first(Ca), gate: String::new() },
            stored: [keys.first(Encryption)].into(),
            ..Self::default()
        }
    }

    /// Whether the control plane is, and whether etcd is.
    pub fn is_rolled_out(&self) -> (bool, bool) {
        let stale = self.stale_pods();
        (stale.iter().all(|pod| *pod >= 3), stale.iter().all(|pod| *pod < 3))
    }

    /// The servers are 0 to 2, and the members 3 to 5.
    pub fn stale_pods(&self) -> Vec<usize> {
        let servers = self.servers.iter().map(|(_, keys)| *keys != self.template);
        let members = self.members.iter().map(|keys| keys.of_etcd() != self.template.of_etcd());
        servers.chain(members).enumerate().filter_map(|(pod, is_stale)| is_stale.then_some(pod)).collect()
    }

    pub fn restart(&mut self, pod: usize, keys: Keys) {
        match self.servers.get_mut(pod) {
            Some(server) => *server = (server.0 + 3, keys),
            None => self.members[pod - 3] = keys,
        }
    }

    /// Each server signs a token, and stores a Secret.
    pub fn serve(&mut self) {
        for (_, keys) in &self.servers {
            self.tokens.insert(keys.first(Sa), self.minutes);
            self.stored.insert(keys.first(Encryption));
        }
    }

    pub fn finish_rewrite(&mut self) {
        if let Some(rewrite) = self.rewrite.clone().filter(|_| !self.is_away) {
            self.stored = self.servers.iter().map(|(_, keys)| keys.first(Encryption)).collect();
            self.rewritten = Some((rewrite, Ok(())));
        }
    }

    pub fn answer(&self, errand: &Errand) -> Result<Findings, String> {
        let is_stuck = match errand {
            _ if self.is_away => return Err("no route".into()),
            Errand::Survey(survey) => survey.needs_nodes && self.worker.gate != survey.gate,
            Errand::Proof(proof) => {
                let ids: Vec<_> =
                    proof.signers.iter().map(|pair| key_ids(&pair.certificate).remove(0)).collect();
                ids.iter().any(|id| {
                    self.servers.iter().any(|(_, keys)| keys.trusts(Ca, id) || keys.trusts(Admin, id))
                })
            }
        };
        Ok(Findings {
            has_nodes: true,
            following: Vec::new(),
            stuck: Vec::from_iter(is_stuck.then(String::new)),
        })
    }

    /// Something that has stopped working.
    pub fn fault(&self) -> Option<String> {
        let servers = || self.servers.iter().map(|(_, keys)| keys);
        let mut uses: Vec<(&str, &Keys, CertificateType, String)> = Vec::new();
        for server in servers() {
            for purpose in AUTHORITIES {
                uses.extend(servers().map(|other| ("another server", server, purpose, other.first(purpose))));
            }
            for member in &self.members {
                uses.push(("a member", server, Etcd, member.first(EtcdServer)));
                uses.push(("a server", member, Etcd, server.first(ApiserverEtcdClient)));
                uses.extend(self.members.iter().map(|peer| ("a peer", member, Etcd, peer.first(EtcdPeer))));
            }
            let live = self.tokens.iter().filter(|(_, signed)| self.minutes < **signed + TOKEN_MINUTES);
            uses.extend(live.map(|(id, _)| ("a token", server, Sa, id.clone())));
            uses.extend(self.stored.iter().map(|id| ("a stored Secret", server, Encryption, id.clone())));
            uses.push(("the worker", server, Ca, self.worker.signer.clone()));
            if !self.worker.trusted.contains(&server.first(Ca)) {
                return Some("the worker does not trust a server".into());
            }
        }
        let refused = uses.into_iter().find(|(_, judge, purpose, id)| !judge.trusts(*purpose, id));
        refused.map(|(who, _, purpose, _)| format!("{who} is refused, for {purpose:?}"))
    }
}
