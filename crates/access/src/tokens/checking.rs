//! Whether a token is good, and whose it is.

use base64::prelude::*;
use minke_model::{Json, User, time};
use minke_tls::CREDENTIAL_ID;
use rustls::pki_types::UnixTime;
use serde_json::Value;

use super::{ISSUER, SECRET_CLAIMS, SECRET_ISSUER, account_groups, account_user};
use crate::Access;

/// How long a token outlasts its expiry, and the deletion time of an object that finalizers still hold.
const LEEWAY_SECONDS: i64 = 60;

impl Access {
    /// Also returns those of the `wanted` audiences that the token is for.
    pub(crate) fn user_of_token<'a>(
        &self,
        token: &str,
        wanted: &[&'a str],
        now: UnixTime,
    ) -> Result<(User, Vec<&'a str>), String> {
        let claims = self.claims(token).ok_or("invalid bearer token")?;
        let is_from_secret = claims["iss"] == SECRET_ISSUER;
        let mut own: Vec<_> = if is_from_secret { vec![ISSUER] } else { claims["aud"].texts().collect() };
        own.sort_unstable();
        let audiences: Vec<_> = wanted.iter().copied().filter(|audience| own.binary_search(audience).is_ok()).collect();
        let user = match is_from_secret {
            _ if audiences.is_empty() => Err(format!("it is for the audiences {own:?}")),
            true => self.user_of_secret_token(&claims, token),
            false => self.user_of_bound_token(&claims, now.as_secs().try_into().unwrap_or(i64::MAX) - LEEWAY_SECONDS),
        };
        user.map(|user| (user, audiences)).map_err(|cause| format!("invalid bearer token: {cause}"))
    }

    /// It does not look at `nbf`. Only this process signs, so that could only refuse tokens after the clock is set back.
    fn user_of_bound_token(&self, claims: &Value, cutoff: i64) -> Result<User, String> {
        if claims["exp"].as_i64().is_none_or(|expiry| expiry < cutoff) {
            return Err("it has expired".into());
        }
        let bonds = &claims["kubernetes.io"];
        let (namespace, account) = (bonds["namespace"].text(), &bonds["serviceaccount"]);
        // A pod's token names its node only for information.
        let node = if bonds["pod"].is_null() { &bonds["node"] } else { &Value::Null };
        let all =
            [("serviceaccounts", account), ("pods", &bonds["pod"]), ("secrets", &bonds["secret"]), ("nodes", node)];
        for (resource, bond) in all.into_iter().filter(|(_, bond)| !bond.is_null()) {
            let name = bond["name"].text();
            let is_alive = |object: Value| {
                let deleted = time::read(&object["metadata"]["deletionTimestamp"]);
                bond["uid"] == object.uid() && deleted.is_none_or(|deleted| deleted.as_second() >= cutoff)
            };
            let namespace = if resource == "nodes" { "" } else { namespace };
            if !self.store.outline(resource, namespace, name).is_some_and(is_alive) {
                return Err(format!("{resource} {name:?} has been deleted"));
            }
        }
        let mut user = account_as_user(namespace, account["name"].text(), account["uid"].text());
        user.extra.insert(CREDENTIAL_ID.into(), vec![format!("JTI={}", claims["jti"].text())]);
        for (bond, part) in [("pod", "name"), ("pod", "uid"), ("node", "name"), ("node", "uid")] {
            if let Some(value) = bonds[bond][part].as_str() {
                user.extra.insert(format!("authentication.kubernetes.io/{bond}-{part}"), vec![value.into()]);
            }
        }
        Ok(user)
    }

    fn user_of_secret_token(&self, claims: &Value, token: &str) -> Result<User, String> {
        let [namespace, secret, account, uid] = SECRET_CLAIMS.map(|claim| claims[claim].text());
        let live = |resource, name| self.store.read(resource, namespace, name).filter(|object| !object.is_deleting());
        if live("secrets", secret).is_none_or(|secret| secret["data"]["token"] != BASE64_STANDARD.encode(token)) {
            return Err(format!("secrets {secret:?} no longer holds it"));
        }
        match live("serviceaccounts", account) {
            Some(found) if found.uid() == uid => Ok(account_as_user(namespace, account, uid)),
            _ => Err(format!("serviceaccounts {account:?} has been deleted")),
        }
    }
}

fn account_as_user(namespace: &str, name: &str, uid: &str) -> User {
    User { name: account_user(namespace, name), uid: uid.into(), groups: account_groups(namespace), ..User::default() }
}
