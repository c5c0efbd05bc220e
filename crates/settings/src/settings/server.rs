//! The ports that the node serves, and who may use them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::values::Values;

/// The cipher suites that Go has names for, after `TLS_`.
const CIPHER_SUITES: &str = "\
    AES_128_GCM_SHA256 AES_256_GCM_SHA384 CHACHA20_POLY1305_SHA256 ECDHE_ECDSA_WITH_AES_128_CBC_SHA \
    ECDHE_ECDSA_WITH_AES_128_CBC_SHA256 ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 ECDHE_ECDSA_WITH_AES_256_CBC_SHA \
    ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 ECDHE_ECDSA_WITH_CHACHA20_POLY1305 ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 \
    ECDHE_ECDSA_WITH_RC4_128_SHA ECDHE_RSA_WITH_3DES_EDE_CBC_SHA ECDHE_RSA_WITH_AES_128_CBC_SHA \
    ECDHE_RSA_WITH_AES_128_CBC_SHA256 ECDHE_RSA_WITH_AES_128_GCM_SHA256 ECDHE_RSA_WITH_AES_256_CBC_SHA \
    ECDHE_RSA_WITH_AES_256_GCM_SHA384 ECDHE_RSA_WITH_CHACHA20_POLY1305 ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256 \
    ECDHE_RSA_WITH_RC4_128_SHA RSA_WITH_3DES_EDE_CBC_SHA RSA_WITH_AES_128_CBC_SHA RSA_WITH_AES_128_CBC_SHA256 \
    RSA_WITH_AES_128_GCM_SHA256 RSA_WITH_AES_256_CBC_SHA RSA_WITH_AES_256_GCM_SHA384 RSA_WITH_RC4_128_SHA";

/// The ports. Each is `None` if it is switched off.
#[derive(Clone, Debug)]
pub struct Server {
    pub https: Option<Https>,
    pub healthz: Option<SocketAddr>,
    pub read_only: Option<SocketAddr>,
    pub debugging_handlers: bool,
}

/// The HTTPS port.
#[derive(Clone, Debug)]
pub struct Https {
    pub address: SocketAddr,
    pub certificate: Certificate,
    /// Otherwise TLS 1.2 is allowed too.
    pub tls13_only: bool,
    /// By Go's names. Empty is all.
    pub cipher_suites: Vec<String>,
    pub client_ca: Option<PathBuf>,
    /// How long a token's review is remembered. `None` if tokens are not accepted.
    pub token_ttl: Option<Duration>,
    pub anonymous: bool,
    pub authorization: Authorization,
}

/// Where the serving certificate comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Certificate {
    Files {
        certificate: PathBuf,
        key: PathBuf,
    },
    SelfSigned {
        directory: PathBuf,
    },
    /// From the cluster. A certificate and a key that were given serve until it is issued.
    Requested {
        directory: PathBuf,
        meanwhile: Option<[PathBuf; 2]>,
    },
}

/// Who decides whether an authenticated request may go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authorization {
    AlwaysAllow,
    Webhook { allowed_ttl: Duration, denied_ttl: Duration },
}

impl Server {
    pub(super) fn read(values: &mut Values, has_api: bool) -> Self {
        if !has_api {
            // Nobody can review a request. Anonymous ones stay refused, so only a client certificate gets in.
            values.derive("authentication.webhook.enabled", false);
            values.derive("authorization.mode", "AlwaysAllow");
        }
        let socket = |address, port| Some(SocketAddr::new(values.address(address), values.positive(port)?));
        let (healthz, read_only) = (socket("healthzBindAddress", "healthzPort"), socket("address", "readOnlyPort"));
        let https = Some(Https::read(values, has_api)).filter(|_| values.is_on("enableServer"));
        https.iter().for_each(|https| https.review(values, has_api));
        Self { https, healthz, read_only, debugging_handlers: values.is_on("enableDebuggingHandlers") }
    }
}

impl Https {
    fn read(values: &mut Values, has_api: bool) -> Self {
        let token_ttl = values.duration("authentication.webhook.cacheTTL");
        let webhook = Authorization::Webhook {
            allowed_ttl: values.duration("authorization.webhook.cacheAuthorizedTTL"),
            denied_ttl: values.duration("authorization.webhook.cacheUnauthorizedTTL"),
        };
        let allows_all = values.get("authorization.mode") == "AlwaysAllow";
        Self {
            address: SocketAddr::new(values.address("address"), values.number("port")),
            certificate: certificate(values, has_api),
            tls13_only: values.get("tlsMinVersion") == "VersionTLS13",
            cipher_suites: values.list("tlsCipherSuites", cipher_suite),
            client_ca: values.path("authentication.x509.clientCAFile"),
            token_ttl: values.is_on("authentication.webhook.enabled").then_some(token_ttl),
            anonymous: values.is_on("authentication.anonymous.enabled"),
            authorization: if allows_all { Authorization::AlwaysAllow } else { webhook },
        }
    }

    fn review(&self, values: &mut Values, has_api: bool) {
        let allows_all = self.authorization == Authorization::AlwaysAllow;
        let needs_api = "needs an API server to ask; give --kubeconfig, or leave this out";
        values.require(has_api || self.token_ttl.is_none(), "authentication.webhook.enabled", needs_api);
        values.require(has_api || allows_all, "authorization.mode", format_args!("Webhook {needs_api}"));
        let warning = if self.anonymous && allows_all {
            format!("anonymous requests are all allowed: whoever can reach {} controls this machine", self.address)
        } else if has_api && self.client_ca.is_none() && !self.anonymous {
            "the API server's certificate cannot be checked, so kubectl logs and exec will be refused; \
             set authentication.x509.clientCAFile or --client-ca-file"
                .into()
        } else {
            return;
        };
        values.warnings.push(warning);
    }
}

fn certificate(values: &mut Values, has_api: bool) -> Certificate {
    let (certificate, key) = (values.path("tlsCertFile"), values.path("tlsPrivateKeyFile"));
    values.require(certificate.is_none() || key.is_some(), "tlsCertFile", "needs tlsPrivateKeyFile too");
    values.require(key.is_none() || certificate.is_some(), "tlsPrivateKeyFile", "needs tlsCertFile too");
    let given = certificate.zip(key);
    if has_api && values.is_on("serverTLSBootstrap") {
        return Certificate::Requested {
            directory: values.required_path("--cert-dir"),
            meanwhile: given.map(Into::into),
        };
    }
    if let Some((certificate, key)) = given {
        return Certificate::Files { certificate, key };
    }
    let directory = values.required_path("--cert-dir");
    values.derive("tlsCertFile", directory.join("kubelet.crt").to_string_lossy());
    values.derive("tlsPrivateKeyFile", directory.join("kubelet.key").to_string_lossy());
    Certificate::SelfSigned { directory }
}

fn cipher_suite(name: &str) -> Result<String, String> {
    let is_known = CIPHER_SUITES.split(' ').any(|known| name.strip_prefix("TLS_") == Some(known));
    let example = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
    if is_known { Ok(name.into()) } else { Err(format!("{name:?} is not the name of a suite, such as {example}")) }
}
