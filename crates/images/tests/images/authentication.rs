//! Passwords, tokens, and where they come from.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use minke_images::{Credentials, Error};
use minke_testbed::{Registry, RegistryOptions, isolated, shell};
use serde_json::{Value, json};

use crate::fixture::{assert_fails, image_with, pull, pull_as, pull_with};
use crate::mock::{Mock, Reply};

fn basic(password: &str) -> Option<Credentials> {
    Some(Credentials::Basic { username: Registry::USER.into(), password: password.into() })
}

fn encoded(password: &str) -> String {
    BASE64_STANDARD.encode(format!("{}:{password}", Registry::USER))
}

fn private_registry() -> (Registry, String) {
    let registry = Registry::start_with(RegistryOptions { htpasswd: true, ..Default::default() });
    let name = registry.push("app", &image_with(&["a"]));
    (registry, name)
}

fn write_config(directory: &str, config: &Value) {
    fs::create_dir_all(directory).unwrap();
    fs::write(format!("{directory}/config.json"), config.to_string()).unwrap();
}

fn challenge(realm: &str) -> Reply {
    Reply::new(401, "").header("WWW-Authenticate", &format!(r#"Bearer realm="{realm}",service="a, b""#))
}

/// A registry that takes the token `first` for the manifest, and `second` for blobs.
fn token_registry(service: &Mock, first: &'static str, second: &'static str) -> Mock {
    let (image, realm) = (image_with(&["a", "b"]), format!("http://{}/token", service.address));
    Mock::start(move |request| {
        let wanted = if request.target.contains("/blobs/") { second } else { first };
        let admitted = request.header("authorization") == Some(&format!("Bearer {wanted}"));
        if admitted { Reply::registry(&image, request) } else { challenge(&realm) }
    })
}

#[test]
fn a_password_is_given_when_the_registry_asks() {
    isolated(|| {
        let (_registry, name) = private_registry();
        assert!(matches!(pull(&name), Err(Error::Denied(message)) if message.contains("docker login")));
        assert_fails(pull_as(&name, basic("wrong")), "credentials are wrong");
        pull_as(&name, basic(Registry::PASSWORD)).unwrap();
    });
}

#[test]
fn each_kind_of_credentials_gets_a_token() {
    isolated(|| {
        let service = Mock::start(|_| Reply::new(200, r#"{"access_token":"t"}"#));
        let registry = token_registry(&service, "t", "t");
        let (identity, bearer) = (Credentials::IdentityToken("a&b".into()), Credentials::RegistryToken("t".into()));
        for credentials in [None, basic("secret"), Some(identity), Some(bearer)] {
            pull_as(&registry.name(), credentials).unwrap();
        }
        let [anonymous, password, identity] = &service.requests()[..] else { panic!("{:?}", service.requests()) };
        let query = "service=a%2C+b&scope=repository%3Aapp%3Apull";
        assert_eq!((&anonymous.target, anonymous.header("authorization")), (&format!("/token?{query}"), None));
        assert_eq!(password.header("authorization").unwrap(), format!("Basic {}", encoded("secret")));
        let form = format!("{query}&grant_type=refresh_token&refresh_token=a%26b&client_id=minke");
        assert_eq!((identity.method.as_str(), &identity.body), ("POST", &form));
    });
}

#[test]
fn a_token_that_expires_is_renewed() {
    isolated(|| {
        let issued = AtomicUsize::new(0);
        let service = Mock::start(move |_| {
            Reply::new(200, format!(r#"{{"token":"{}"}}"#, issued.fetch_add(1, Ordering::Relaxed)))
        });
        pull(&token_registry(&service, "0", "1").name()).unwrap();
        assert_eq!(service.requests().len(), 2);
    });
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_server() {
    isolated(|| {
        let image = image_with(&["a"]);
        let served = image.clone();
        let storage = Mock::start(move |request| match request.target.strip_prefix("/hop") {
            Some(rest) => Reply::new(302, "").header("Location", rest),
            None if request.target.contains("/asks/") => challenge("/token"),
            None => Reply::registry(&served, request),
        });
        let elsewhere = storage.address.clone();
        let registry = Mock::start(move |request| match request.header("authorization") {
            None => Reply::new(401, "").header("WWW-Authenticate", r#"Basic realm="r""#),
            Some(_) => Reply::new(307, "").header("Location", &format!("http://{elsewhere}/hop{}", request.target)),
        });
        pull_as(&registry.name(), basic("secret")).unwrap();
        assert_fails(pull_as(&format!("{}/asks", registry.address), basic("secret")), "access denied");
        assert_eq!(storage.fetches(&image, 0), 2);
        assert!(storage.requests().iter().all(|request| request.header("authorization").is_none()));
    });
}

#[test]
fn dockers_configuration_is_found_for_root_and_for_the_user_behind_sudo() {
    isolated(|| {
        let (registry, name) = private_registry();
        let login = |password| json!({ "auths": { format!("https://{}/", registry.address()): { "auth": encoded(password) } } });
        shell("echo ada:x:4000:4001::/tmp/ada:/bin/sh >> /etc/passwd");
        let (home, sudo) = (("HOME", "/tmp/root"), ("SUDO_USER", "ada"));
        assert_fails(pull_with(&name, &[home, sudo]), "access denied");

        write_config("/tmp/root/.docker", &login(Registry::PASSWORD));
        pull_with(&name, &[home, sudo]).unwrap();
        write_config("/tmp/ada/.docker", &login("wrong"));
        assert_fails(pull_with(&name, &[home, sudo]), "credentials are wrong");
        assert_fails(pull_with(&name, &[home, ("SUDO_UID", "4000")]), "credentials are wrong");
        pull_with(&name, &[sudo, ("DOCKER_CONFIG", "/tmp/root/.docker")]).unwrap();
    });
}

#[test]
fn a_credential_helper_runs_as_the_user_whose_it_is() {
    isolated(|| {
        let (registry, name) = private_registry();
        let answer = json!({ "Username": Registry::USER, "Secret": Registry::PASSWORD });
        let helper = format!("#!/bin/sh\necho $1 $(cat) $(id -u) $(id -G) > ~/asked\necho '{answer}'\n");
        shell("echo ada:x:4000:4001::/tmp/ada:/bin/sh >> /etc/passwd; mkdir -p /tmp/ada/bin; chown 4000 /tmp/ada");
        fs::write("/tmp/ada/bin/docker-credential-vault", helper).unwrap();
        shell("chmod -R a+rx /tmp/ada");
        let helpers = json!({ "credsStore": "absent", "credHelpers": { registry.address(): "vault" } });
        for config in [json!({ "credsStore": "vault" }), helpers] {
            write_config("/tmp/ada/.docker", &config);
            pull_with(&name, &[("SUDO_USER", "ada")]).unwrap();
            assert_eq!(
                shell("cat /tmp/ada/asked; rm /tmp/ada/asked").trim(),
                format!("get {} 4000 4001", registry.address())
            );
        }
    });
}

#[test]
fn a_missing_helper_does_not_keep_a_public_image_away() {
    isolated(|| {
        let service = Mock::start(|_| Reply::new(200, r#"{"token":"t"}"#));
        write_config("/tmp/docker", &json!({ "credsStore": "absent" }));
        pull_with(&token_registry(&service, "t", "t").name(), &[("DOCKER_CONFIG", "/tmp/docker")]).unwrap();
    });
}
