//! Addresses and URLs of a hosted API server.

use std::net::Ipv6Addr;

use super::names::Names;
use crate::crd::cluster::ServiceType;

/// The URL of a port at an address.
pub fn url(address: &str, port: i32) -> String {
    match address.parse::<Ipv6Addr>() {
        Ok(_) => format!("https://[{address}]:{port}"),
        Err(_) => format!("https://{address}:{port}"),
    }
}

/// The host in such a URL, with the brackets of an IPv6 address.
pub fn host_of(url: &str) -> Option<&str> {
    Some(url.strip_prefix("https://")?.rsplit_once(':')?.0)
}

/// The address of a ClusterIP Cluster that was given none.
pub fn of_cluster_ip_service(names: &Names) -> String {
    format!("{}.{}.svc", names.service(ServiceType::ClusterIP), names.namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ipv6_address_gets_brackets() {
        assert_eq!(
            [url("fd00::1", 443), url("a.test", 443)],
            ["https://[fd00::1]:443", "https://a.test:443"]
        );
        assert_eq!(host_of("https://[fd00::1]:443"), Some("[fd00::1]"));
    }
}
