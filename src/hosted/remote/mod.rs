//! The way from a management cluster to a remote Cluster's host.

mod credentials;
pub mod delegation;
mod error;
mod host;
mod links;
mod reference;

pub use self::delegation::Delegation;
pub use self::error::{Error, INSTALLATION};
pub use self::host::Host;
pub use self::links::{Link, Links};
pub use self::reference::{check_host, is_remote, known_host, reference};
