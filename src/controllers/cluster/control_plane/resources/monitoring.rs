//! The monitoring sidecars: a Prometheus that scrapes the control plane, and a proxy that offers its latest samples.
//!
//! They are in the pod because the scheduler and the controller manager listen on loopback.

use k8s_openapi::api::core::v1::{ConfigMapVolumeSource, Container, ResourceRequirements, Volume};
use serde_json::{Value, json};

use super::RuntimeInputs;
use super::config::to_yaml;
use crate::controllers::cluster::config::{Config, Monitoring, images};
use crate::controllers::cluster::host::parts::{projected, scratch};
use crate::crd::cluster::CertificateType;
use crate::k8s::build::{amounts, container_of, container_port, default, mount, strings, unprivileged};
use crate::k8s::secret::projected_pair;

/// The names of the containers.
pub const SIDECARS: [&str; 2] = ["monitoring-agent", "monitoring-proxy"];
const CONFIG_DIR: &str = "/etc/monitoring";
const CERTIFICATES_DIR: &str = "/etc/monitoring-certs";
const NOBODY: i64 = 65534;
const PROXY_PORT: i32 = Monitoring::PORTS[0];
const AGENT_PORT: i32 = Monitoring::PORTS[1];

/// The data of the ConfigMap.
pub fn files(config: &Config, runtime: &RuntimeInputs) -> Value {
    json!({"prometheus.yml": to_yaml(&prometheus_config(config)), "nginx.conf": nginx_config(runtime)})
}

/// Dashboards rely on the names of the jobs and labels.
fn prometheus_config(config: &Config) -> Value {
    let (cluster, file) = (&config.names.cluster, |name: &str| format!("{CERTIFICATES_DIR}/{name}"));
    let targets = [
        ("kube-apiserver", config.service.api_port),
        ("kube-scheduler", 10259),
        ("kube-controller-manager", 10257),
    ];
    let targets = targets.map(|(component, port)| {
        json!({"targets": [format!("localhost:{port}")], "labels": {"component": component, "k0smotron_cluster": cluster}})
    });
    let mut jobs = vec![json!({
        "job_name": "k0smotron_cluster_metrics",
        "scheme": "https",
        // Two of the three sign their own certificates, and all are on loopback.
        "tls_config": {"insecure_skip_verify": true, "cert_file": file("client.crt"), "key_file": file("client.key")},
        "static_configs": targets,
    })];
    if config.etcd().is_some() {
        let service = config.names.etcd_service();
        let labels = [("component", "etcd"), ("k0smotron_cluster", cluster)];
        jobs.push(json!({
            "job_name": "k0smotron_etcd_metrics",
            "scheme": "https",
            "tls_config": {"server_name": service, "ca_file": file("etcd-ca.crt"), "cert_file": file("etcd.crt"), "key_file": file("etcd.key")},
            // A record for each member, so that a change of size restarts nothing.
            "dns_sd_configs": [{"names": [format!("_client._tcp.{service}")], "refresh_interval": "10s"}],
            "relabel_configs": labels.map(|(label, value)| json!({"target_label": label, "replacement": value})),
        }));
    }
    json!({"global": {"scrape_interval": "10s"}, "scrape_configs": jobs})
}

fn nginx_config(runtime: &RuntimeInputs) -> String {
    let has_ipv6 = runtime.service_ips.iter().any(|address| address.contains(':'));
    let listen = if has_ipv6 { format!("[::]:{PROXY_PORT} ipv6only=off") } else { PROXY_PORT.to_string() };
    format!(
        r"daemon off;
pid /tmp/nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path /tmp/body;
    proxy_temp_path /tmp/proxy;
    fastcgi_temp_path /tmp/fastcgi;
    uwsgi_temp_path /tmp/uwsgi;
    scgi_temp_path /tmp/scgi;
    server {{
        listen {listen};
        location / {{ return 404; }}
        location /metrics {{
            set $args 'match%5B%5D=%7Bjob%21%3D%22%22%7D';
            rewrite ^ /federate break;
            proxy_pass http://127.0.0.1:{AGENT_PORT};
            proxy_http_version 1.1;
            proxy_buffering off;
        }}
    }}
}}
"
    )
}

pub fn containers(monitoring: &Monitoring) -> [Container; 2] {
    let sidecar = |name, image, [cpu, memory, most]: [&str; 3]| Container {
        resources: Some(ResourceRequirements {
            requests: Some(amounts(&[("cpu", cpu), ("memory", memory)])),
            limits: Some(amounts(&[("memory", most)])),
            claims: None,
        }),
        security_context: Some(unprivileged(NOBODY)),
        ..container_of(name, image)
    };
    let prometheus = monitoring.prometheus_image.as_deref().unwrap_or(images::PROMETHEUS);
    let nginx = monitoring.proxy_image.as_deref().unwrap_or(images::NGINX);
    let config = mount("monitoring-config", CONFIG_DIR, Some(true));
    let agent = Container {
        command: Some(strings(&["prometheus", &format!("--config.file={CONFIG_DIR}/prometheus.yml")])),
        // Only the latest samples are ever read. Short blocks keep both memory and disk small.
        args: Some(strings(&[
            &format!("--web.listen-address=127.0.0.1:{AGENT_PORT}"),
            "--storage.tsdb.path=/samples",
            "--storage.tsdb.retention.time=10m",
            "--storage.tsdb.min-block-duration=5m",
            "--storage.tsdb.max-block-duration=5m",
            "--storage.tsdb.wal-segment-size=16MB",
        ])),
        volume_mounts: Some(vec![
            config.clone(),
            mount("monitoring-certs", CERTIFICATES_DIR, Some(true)),
            mount("monitoring-samples", "/samples", None),
        ]),
        ..sidecar(SIDECARS[0], prometheus, ["20m", "128Mi", "1Gi"])
    };
    let proxy = Container {
        command: Some(strings(&["nginx", "-c", &format!("{CONFIG_DIR}/nginx.conf")])),
        ports: Some(vec![container_port("nginx", PROXY_PORT)]),
        volume_mounts: Some(vec![config, mount("monitoring-tmp", "/tmp", None)]),
        ..sidecar(SIDECARS[1], nginx, ["5m", "16Mi", "128Mi"])
    };
    [agent, proxy]
}

/// They hold no key of an authority. Prometheus reads a renewed certificate by itself.
pub fn volumes(config: &Config) -> [Volume; 4] {
    let pair = |purpose, certificate, key| projected_pair(&config.secret(purpose), certificate, key);
    let mut sources = vec![pair(CertificateType::MetricsClient, "client.crt", Some("client.key"))];
    if config.etcd().is_some() {
        sources.push(pair(CertificateType::Etcd, "etcd-ca.crt", None));
        sources.push(pair(CertificateType::ApiserverEtcdClient, "etcd.crt", Some("etcd.key")));
    }
    let config_map = Some(ConfigMapVolumeSource { name: config.names.monitoring(), ..default() });
    [
        Volume { name: "monitoring-config".into(), config_map, ..default() },
        projected("monitoring-certs", sources),
        scratch("monitoring-samples", "2Gi"),
        scratch("monitoring-tmp", "64Mi"),
    ]
}
