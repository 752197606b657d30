//! A write to a child that a plan has decided on.

use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::metadata::Metadata;
use crate::k8s::secret::SecretData;
use crate::k8s::{JsonPatch, Object};
use crate::runtime::cache::{Cache, Projection};
use crate::runtime::client::{ApiError, Objects};

/// It has no `Debug`, because it may hold a key.
pub enum Write {
    Create(Value),
    Patch { name: String, patch: JsonPatch },
}

impl Write {
    /// The guarded patch that `edit` builds, unless it changes nothing.
    pub fn patch(live: &Object, edit: impl FnOnce(JsonPatch) -> JsonPatch) -> Option<Self> {
        Some(Self::Patch { name: live.name().to_owned(), patch: JsonPatch::if_any(live, edit)? })
    }

    /// Brings only the metadata in step.
    pub fn metadata(live: &Object, metadata: &Metadata) -> Option<Self> {
        Self::patch(live, |patch| metadata.apply(patch, live))
    }

    /// Creates a Secret, or replaces the data of `live`.
    pub fn secret(
        live: Option<&Object>,
        name: &str,
        secret_type: &str,
        metadata: &Metadata,
        data: SecretData,
    ) -> Self {
        if let Some(live) = live {
            let patch =
                metadata.apply(JsonPatch::guarded(live.resource_version()), live).set("/data", json!(data));
            return Self::Patch { name: name.to_owned(), patch };
        }
        let type_ = Some(secret_type.to_owned());
        Self::Create(json!(Secret {
            metadata: metadata.of_new(name),
            type_,
            data: Some(data),
            ..Secret::default()
        }))
    }

    /// Sends it, and lets `cache` take in the answer.
    pub async fn send(
        &self,
        objects: &Objects<'_>,
        cache: &Cache<impl Projection>,
    ) -> Result<Object, ApiError> {
        let written = match self {
            Self::Create(object) => objects.create(object).await?,
            Self::Patch { name, patch } => objects.patch(name, patch).await?,
        };
        cache.record(&written);
        Ok(written)
    }
}
