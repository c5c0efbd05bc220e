//! Service accounts' tokens: `issuing` makes them, `checking` reads them, and `jwt` is their form.

mod checking;
mod issuing;
mod jwt;

use minke_model::formats;

/// Also the API's own audience.
pub(crate) const ISSUER: &str = "https://kubernetes.default.svc.cluster.local";
/// Of the tokens in Secrets, which have no audience and do not expire.
const SECRET_ISSUER: &str = "kubernetes/serviceaccount";
/// The claims of such a token.
const SECRET_CLAIMS: [&str; 4] = [
    "kubernetes.io/serviceaccount/namespace",
    "kubernetes.io/serviceaccount/secret.name",
    "kubernetes.io/serviceaccount/service-account.name",
    "kubernetes.io/serviceaccount/service-account.uid",
];
const USER_PREFIX: &str = "system:serviceaccount:";

pub(crate) fn account_user(namespace: &str, name: &str) -> String {
    format!("{USER_PREFIX}{namespace}:{name}")
}

pub(crate) fn account_groups(namespace: &str) -> Vec<String> {
    vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")]
}

/// The namespace and the name of the account that a user is, if any.
pub(crate) fn account_of(user: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user.strip_prefix(USER_PREFIX)?.split_once(':')?;
    formats::dns_label(namespace).and(formats::dns_subdomain(name)).ok().map(|()| (namespace, name))
}
