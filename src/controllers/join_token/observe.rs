//! What is known of a request's token. Its Cluster and its Secret are read by `hosted::requests`.

use k8s_openapi::jiff::Timestamp;

use super::resources::is_id;
use crate::crd::join_token_request::JoinTokenRequest;
use crate::runtime::Request;

/// The token that a request is known to have been given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Issued {
    pub id: Option<String>,
    pub expires_at: Option<Timestamp>,
}

impl Issued {
    pub fn recall(request: &Request) -> Self {
        let status = request.status::<JoinTokenRequest>();
        Self { id: status.token_id.filter(|id| is_id(id)), expires_at: status.expires_at.map(|time| time.0) }
    }
}
