//! The rules for names.

use std::net::IpAddr;

use md5::{Digest, Md5};

use super::hash::hex_prefix;

/// StatefulSets and CronJobs put their name, with up to 11 more characters, into a label value.
pub const WORKLOAD_LIMIT: usize = 52;

/// Cuts a name to `limit` characters, ending it with a hash so that it stays distinct, as k0smotron does.
pub fn shorten(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.to_owned();
    }
    let head: String = name.chars().take(limit - 6).collect();
    format!("{head}-{}", hex_prefix(Md5::digest(name), 5))
}

/// The longest DNS label, which bounds Service and volume names.
pub const LABEL_LIMIT: usize = 63;

/// Whether `name` can name a volume or be one part of a host name.
pub fn is_dns_label(name: &str) -> bool {
    (1..=LABEL_LIMIT).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !name.starts_with('-')
        && !name.ends_with('-')
}

/// Whether `text` is an IP address or a plain DNS name.
pub fn is_host(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
        || text.len() <= 253 && text.to_ascii_lowercase().split('.').all(is_dns_label)
}
