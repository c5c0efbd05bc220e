//! Credential providers that are shell scripts.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use minke_logins::{Account, Provider};
use serde_json::{Value, json};
use tempfile::TempDir;

const VERSION: &str = "credentialprovider.kubelet.k8s.io/v1";

/// Its program logs each request, and then runs `$SCRIPT`.
struct Setup(TempDir);

impl Setup {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        // A link, since a file that was just written cannot be run while another thread forks.
        std::os::unix::fs::symlink("/bin/sh", directory.path().join("helper")).unwrap();
        Self(directory)
    }

    fn load(&self, script: &str, changes: Value) -> Result<Provider, String> {
        let mut entry = json!({
            "name": "helper", "apiVersion": VERSION, "matchImages": ["*.test"], "defaultCacheDuration": "1h0m0s",
            "args": ["-c", "cat >>$0/requests; eval \"$SCRIPT\"", self.0.path()], "env": [{"name": "SCRIPT", "value": script}],
        });
        entry.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let config =
            json!({"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [entry]});
        fs::write(self.0.path().join("a.json"), config.to_string()).unwrap();
        Provider::load_all(self.0.path(), self.0.path()).map(|mut all| all.remove(0))
    }

    fn requests(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.0.path().join("requests")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn answering(changes: Value) -> String {
    let mut answer = json!({"apiVersion": VERSION, "kind": "CredentialProviderResponse", "cacheKeyType": "Global",
                            "auth": {"*.test": {"username": "ada", "password": "hunter2"}, "b.other": {}}});
    answer.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    format!("echo '{answer}'")
}

async fn users(provider: &Provider, image: &str, account: Option<Account>) -> Result<Vec<String>, String> {
    let logins = provider.logins(image, account, async { Ok(("jwt".into(), Duration::from_secs(3600))) }).await?;
    Ok(logins.into_iter().map(|login| login.username).collect())
}

#[tokio::test]
async fn an_answer_is_kept_as_widely_and_as_long_as_it_says() {
    for (changes, runs) in [
        (json!({}), 1),
        (json!({"cacheKeyType": "Registry"}), 2),
        (json!({"cacheKeyType": "Image"}), 3),
        (json!({"cacheDuration": "0s"}), 4),
        (json!({"cacheDuration": "1ns"}), 4),
    ] {
        let setup = Setup::new();
        let provider = setup.load(&answering(changes.clone()), json!({})).unwrap();
        assert!(provider.serves("a.test/x") && !provider.serves("a.other/x"));
        for image in ["a.test/x:1", "a.test/x:2", "a.test/y", "b.test/x"] {
            let (one, other) = tokio::join!(users(&provider, image, None), users(&provider, image, None));
            assert_eq!([one.unwrap(), other.unwrap()], [["ada"]; 2]);
        }
        assert_eq!(setup.requests().len(), runs, "{changes}");
        assert_eq!(
            setup.requests()[0],
            json!({"apiVersion": VERSION, "kind": "CredentialProviderRequest", "image": "a.test/x"})
        );
    }
}

#[tokio::test]
async fn an_answer_for_a_token_serves_only_its_account_or_its_pod() {
    let account = |uid: &str, pod: &str, keys: &[&str]| {
        let annotations = keys.iter().map(|key| (key.to_string(), "v".into())).collect();
        Some(Account { uid: uid.into(), pod: pod.into(), annotations })
    };
    for (cache_type, runs) in [("ServiceAccount", 2), ("Token", 3)] {
        let rules = json!({"serviceAccountTokenAudience": "registry", "cacheType": cache_type, "requireServiceAccount": true,
                           "requiredServiceAccountAnnotationKeys": ["role"]});
        let setup = Setup::new();
        let provider = setup.load(&answering(json!({})), json!({"tokenAttributes": rules})).unwrap();
        for (uid, pod) in [("a", "1"), ("a", "1"), ("a", "2"), ("b", "3")] {
            users(&provider, "a.test/x", account(uid, pod, &["role", "private"])).await.unwrap();
        }
        assert!(users(&provider, "a.test/x", account("a", "1", &[])).await.unwrap_err().contains("annotation role"));
        let requests = setup.requests();
        assert_eq!(requests.len(), runs);
        assert_eq!(
            [&requests[0]["serviceAccountToken"], &requests[0]["serviceAccountAnnotations"]],
            [&json!("jwt"), &json!({"role": "v"})]
        );
    }
}

#[tokio::test]
async fn a_failure_is_told_without_what_the_provider_wrote() {
    for (script, cause) in [
        ("echo hunter2; echo hunter2 >&2; exit 3".into(), "exit status: 3"),
        ("yes hunter2".into(), "over 1 MiB"),
        (answering(json!({"auth": "hunter2"})), "not a CredentialProviderResponse"),
        (answering(json!({"cacheKeyType": "hunter2"})), "cacheKeyType"),
        (answering(json!({"apiVersion": "hunter2"})), VERSION),
    ] {
        let setup = Setup::new();
        let error = users(&setup.load(&script, json!({})).unwrap(), "a.test/x", None).await.unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_mistake_in_the_configuration_is_named() {
    let setup = Setup::new();
    fs::write(setup.0.path().join("text"), "").unwrap();
    fs::set_permissions(setup.0.path().join("text"), PermissionsExt::from_mode(0o644)).unwrap();
    for (changes, cause) in [
        (json!({"name": "../helper"}), "no slash"),
        (json!({"name": "text"}), "no program"),
        (json!({"apiVersion": "v1"}), "providers[0].apiVersion"),
        (json!({"matchImages": []}), "must not be empty"),
        (json!({"matchImages": ["a.test:*"]}), "no * in the port"),
        (json!({"defaultCacheDuration": "-1s"}), "not be negative"),
        (json!({"matchImage": []}), "unknown field"),
        (json!({"tokenAttributes": {}}), "serviceAccountTokenAudience"),
    ] {
        let error = setup.load("", changes).unwrap_err();
        assert!(error.contains("a.json") && error.contains(cause), "{error}");
    }
    setup.load("", json!({})).unwrap();
    fs::copy(setup.0.path().join("a.json"), setup.0.path().join("b.yaml")).unwrap();
    assert!(setup.load("", json!({})).unwrap_err().contains("another provider is called helper"));
}
