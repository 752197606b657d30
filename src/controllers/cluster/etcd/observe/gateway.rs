//! A client for the JSON gateway of one etcd member.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::controllers::cluster::etcd::resources::CLIENT_PORT;
use crate::controllers::cluster::etcd::state::{Answer, MemberId, Mistrust};
use crate::hosted::tls::Connection;
use crate::hosted::x509::Pair;
use crate::k8s::wording::root_cause;
use crate::runtime::Fence;

const READ_DEADLINE: Duration = Duration::from_secs(3);
/// Longer than the seven seconds after which etcd itself gives up on a proposal.
const CHANGE_DEADLINE: Duration = Duration::from_secs(10);
const CONCURRENT_WRITES: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Refused(String),
    #[error("there is no client certificate")]
    NoCertificate,
    #[error("the pod's answer is not in etcd's format")]
    Malformed,
}

impl GatewayError {
    /// `None` if the member or the way to it is at fault, and not a certificate.
    pub fn mistrust(&self) -> Option<Mistrust> {
        let says = |phrase: &str| matches!(self, Self::Connection(message) if message.contains(phrase));
        if says("peer certificate: UnknownIssuer") || says("peer certificate: BadSignature") {
            return Some(Mistrust::OtherCa);
        }
        (says("peer certificate") || says("fatal alert") || matches!(self, Self::NoCertificate))
            .then_some(Mistrust::Unusable)
    }

    /// Whether etcd only asks for patience: it takes changes after five calm seconds, and promotes a
    /// learner once that has caught up.
    pub fn is_too_early(&self) -> bool {
        let phrases = ["unhealthy cluster", "in sync with leader", "not enough started members"];
        matches!(self, Self::Refused(message) if phrases.iter().any(|phrase| message.contains(phrase)))
    }
}

#[derive(Debug, Deserialize)]
pub struct ListedMember {
    #[serde(rename = "ID", deserialize_with = "number")]
    pub id: MemberId,
    /// Empty until the member has started.
    #[serde(default)]
    pub name: String,
    #[serde(default, rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(default, rename = "isLearner")]
    pub learner: bool,
}

pub struct Gateway(Connection);

impl Gateway {
    /// Dials `address`, and expects a certificate for `server_name` there.
    pub fn new(
        address: IpAddr,
        server_name: &str,
        authority: &str,
        client: &Pair,
        fence: &Fence,
    ) -> Result<Self, GatewayError> {
        let url = format!("https://{}", SocketAddr::new(address, CLIENT_PORT));
        let connection = Connection::new(&url, Some(server_name), authority, client, fence);
        connection.map(Self).map_err(|error| GatewayError::Connection(root_cause(&*error)))
    }

    pub async fn status(&self) -> Result<Answer, GatewayError> {
        self.call::<Status>("maintenance/status", &json!({}), READ_DEADLINE).await.map(Answer::from)
    }

    pub async fn members(&self) -> Result<Vec<ListedMember>, GatewayError> {
        #[derive(Deserialize)]
        struct List {
            members: Vec<ListedMember>,
        }
        // From etcd 3.5 on, a deposed leader then fails rather than give an old list.
        let request = json!({"linearizable": true});
        Ok(self.call::<List>("cluster/member/list", &request, READ_DEADLINE).await?.members)
    }

    pub async fn add_learner(&self, peer_url: &str) -> Result<(), GatewayError> {
        self.change("cluster/member/add", &json!({"peerURLs": [peer_url], "isLearner": true})).await
    }

    pub async fn promote(&self, member: MemberId) -> Result<(), GatewayError> {
        self.change("cluster/member/promote", &json!({"ID": member.to_string()})).await
    }

    pub async fn remove(&self, member: MemberId) -> Result<(), GatewayError> {
        self.change("cluster/member/remove", &json!({"ID": member.to_string()})).await
    }

    /// Adds entries that change nothing to the log, and returns once this member has applied them.
    pub async fn write_entries(&self, count: u64) -> Result<(), GatewayError> {
        let list_alarms = json!({"action": "GET"});
        let write = |_| self.change("maintenance/alarm", &list_alarms);
        stream::iter(0..count).map(write).buffer_unordered(CONCURRENT_WRITES).try_collect().await
    }

    pub async fn move_leader(&self, to: MemberId) -> Result<(), GatewayError> {
        self.change("maintenance/transfer-leadership", &json!({"targetID": to.to_string()})).await
    }

    pub async fn clear_space_alarms(&self) -> Result<(), GatewayError> {
        #[derive(Deserialize)]
        struct List {
            #[serde(default)]
            alarms: Vec<Value>,
        }
        let raised: List = self.call("maintenance/alarm", &json!({"action": "GET"}), CHANGE_DEADLINE).await?;
        for alarm in raised.alarms.iter().filter(|alarm| alarm["alarm"] == "NOSPACE") {
            let request = json!({"action": "DEACTIVATE", "alarm": "NOSPACE", "memberID": alarm["memberID"]});
            self.change("maintenance/alarm", &request).await?;
        }
        Ok(())
    }

    async fn change(&self, path: &str, request: &Value) -> Result<(), GatewayError> {
        self.call::<IgnoredAny>(path, request, CHANGE_DEADLINE).await.map(drop)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        request: &Value,
        deadline: Duration,
    ) -> Result<T, GatewayError> {
        let request = http::Request::post(format!("/v3/{path}")).body(request.to_string().into_bytes());
        let (status, answer) = self.0.exchange(request, deadline).await.map_err(GatewayError::Connection)?;
        if !status.is_success() {
            return Err(GatewayError::Refused(answer.refusal()));
        }
        let answer = answer.keep().ok().filter(|answer| !answer.is_null());
        answer.and_then(|answer| T::deserialize(answer).ok()).ok_or(GatewayError::Malformed)
    }
}

#[derive(Deserialize)]
struct Status {
    header: Header,
    #[serde(default, deserialize_with = "number")]
    leader: MemberId,
    #[serde(default, rename = "dbSize", deserialize_with = "number")]
    database_bytes: u64,
    #[serde(default)]
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Header {
    #[serde(deserialize_with = "number")]
    cluster_id: u64,
    #[serde(deserialize_with = "number")]
    member_id: MemberId,
}

impl From<Status> for Answer {
    fn from(status: Status) -> Self {
        let has_alarm = |alarm: &str| status.errors.iter().any(|error| error.contains(alarm));
        Self {
            cluster: status.header.cluster_id,
            member: status.header.member_id,
            leader: Some(status.leader).filter(|leader| *leader != 0),
            database_bytes: status.database_bytes,
            out_of_space: has_alarm("NOSPACE"),
            corrupt: has_alarm("CORRUPT"),
        }
    }
}

/// The gateway writes 64-bit numbers as strings.
fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}
