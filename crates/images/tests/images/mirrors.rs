//! Mirrors, from flags and from `hosts.toml`.

use std::fs;
use std::sync::Arc;

use minke_images::{Credentials, Error, Image, Mirror, Result};
use minke_testbed::{Registry, RegistryOptions, isolated, shell};

use crate::certificates::{AUTHORITY, registry_with_private_ca};
use crate::fixture::{assert_fails, image_with, pull, runtime, store};
use crate::mock::{Mock, Reply};

fn pull_by(mirrors: &[String], name: &str, credentials: Option<Credentials>) -> Result<Image> {
    let mirrors: Vec<Mirror> = mirrors.iter().map(|mirror| mirror.parse().unwrap()).collect();
    runtime().block_on(store().with_mirrors(&mirrors).pull(name, credentials, Arc::new(())))
}

fn for_all(address: &str) -> String {
    format!("*=http://{address}")
}

fn write_hosts(directory: &str, text: &str) {
    let directory = format!("/etc/containerd/certs.d/{directory}");
    fs::create_dir_all(&directory).unwrap();
    fs::write(format!("{directory}/hosts.toml"), text).unwrap();
}

#[track_caller]
fn assert_holds(pulled: Result<Image>, file: &str) {
    assert!(pulled.unwrap().layers[0].join(file).exists(), "it is not the image with {file}");
}

#[test]
fn the_first_that_has_the_image_serves_it_under_its_own_name() {
    isolated(|| {
        let [first, second, origin] = [(); 3].map(|()| Registry::start());
        let mirrors = [for_all("127.0.0.1:1"), for_all(first.address()), for_all(second.address())];
        let name = origin.push("app:1", &image_with(&["origin"]));
        assert_holds(pull_by(&mirrors, &name, None), "origin");
        second.push("app:1", &image_with(&["second"]));
        assert_holds(pull_by(&mirrors, &name, None), "second");
        first.push("app:1", &image_with(&["first"]));
        assert_holds(pull_by(&mirrors, &name, None), "first");
        assert!(store().find(&name).unwrap().unwrap().layers[0].join("first").exists());
        assert_holds(pull_by(&[format!("other.test=http://{}", first.address())], &name, None), "origin");

        let error = pull_by(&mirrors, &format!("{}/absent", origin.address()), None).unwrap_err();
        assert!(matches!(error, Error::NotFound(_)), "{error:?}");
        assert_fails(Err::<(), _>(error), "from the mirror 127.0.0.1:1: cannot connect");
    });
}

#[test]
fn a_mirror_is_told_the_registry_and_may_have_a_path() {
    isolated(|| {
        let mirror = Mock::start(|_| Reply::new(404, ""));
        let behind = Registry::start();
        behind.push("hub/library/app:1", &image_with(&["a"]));
        let paths = ["", "/cache/", "/v2", "/v2/project"].map(|path| format!("http://{}{path}", mirror.address));
        let last = format!("docker.io=http://{}/v2/hub", behind.address());
        assert_holds(pull_by(&[&paths[..], &[last]].concat(), "app:1", None), "a");
        let targets: Vec<_> = mirror.requests().into_iter().map(|request| request.target).collect();
        let roots = ["/v2", "/cache/v2", "/v2", "/v2/project"];
        assert_eq!(targets, roots.map(|root| format!("{root}/library/app/manifests/1?ns=docker.io")));
    });
}

#[test]
fn a_mirror_that_fails_halfway_gives_way() {
    isolated(|| {
        let (mirror, origin, image) = (Registry::start(), Registry::start(), image_with(&["a", "b"]));
        mirror.push("app:1", &image);
        let damaged = mirror.blob_path(&image.layers().last().unwrap().digest());
        fs::write(&damaged, vec![0; fs::read(&damaged).unwrap().len()]).unwrap();
        let pulled = pull_by(&[for_all(mirror.address())], &origin.push("app:1", &image), None).unwrap();
        assert_eq!(fs::read(pulled.layers[1].join("b")).unwrap(), b"b");
    });
}

#[test]
fn each_host_gets_only_its_own_credentials() {
    isolated(|| {
        let guarded = || Registry::start_with(RegistryOptions { htpasswd: true, ..Default::default() });
        let (mirror, origin) = (guarded(), guarded());
        mirror.push("app:1", &image_with(&["mirror"]));
        let (name, mirrors) = (origin.push("app:1", &image_with(&["origin"])), [for_all(mirror.address())]);
        // The same login would do for both, so which image arrives shows who was given it.
        let login = Credentials::Basic { username: Registry::USER.into(), password: Registry::PASSWORD.into() };
        assert_holds(pull_by(&mirrors, &name, Some(login)), "origin");

        let login = serde_json::json!({ "username": Registry::USER, "password": Registry::PASSWORD });
        let config = serde_json::json!({ "auths": { mirror.address(): login } });
        shell("mkdir -p ~/.docker");
        fs::write(std::env::home_dir().unwrap().join(".docker/config.json"), config.to_string()).unwrap();
        assert_holds(pull_by(&mirrors, &name, None), "mirror");
        let only_at_origin = origin.push("app:2", &image_with(&["origin"]));
        assert_fails(pull_by(&mirrors, &only_at_origin, None), "needs credentials");
    });
}

#[test]
fn plain_http_beyond_loopback_is_for_mirrors_that_say_so_and_carries_no_login() {
    isolated(|| {
        let (open, guarded) = (Registry::start(), Registry::start_with(RegistryOptions { htpasswd: true, tls: None }));
        open.push("app:1", &image_with(&["a"]));
        shell("echo 127.0.0.1 mirror.test >> /etc/hosts");
        let by_name = |registry: &Registry| registry.address().replace("127.0.0.1", "mirror.test");
        assert_holds(pull_by(&[for_all(&by_name(&open))], "127.0.0.1:1/app:1", None), "a");
        assert_fails(pull_by(&[format!("*={}", by_name(&open))], "127.0.0.1:1/app:1", None), "mirror.test");

        guarded.push("app:1", &image_with(&["a"]));
        write_hosts(&by_name(&guarded), &format!("server = 'http://{}'", by_name(&guarded)));
        let login = Credentials::Basic { username: Registry::USER.into(), password: Registry::PASSWORD.into() };
        assert_fails(pull_by(&[], &format!("{}/app:1", by_name(&guarded)), Some(login)), "not sent without TLS");
    });
}

#[test]
fn hosts_are_tried_in_the_order_written_and_trusted_as_far_as_it_says() {
    isolated(|| {
        let ((secure, _), plain, origin) =
            (registry_with_private_ca("127.0.0.1"), Registry::start(), Registry::start());
        let name = origin.push("app:1", &image_with(&["origin"]));
        secure.push("project/app:1", &image_with(&["secure"]));
        plain.push("app:1", &image_with(&["plain"]));
        let (secure, address) = (secure.address(), plain.address());
        let hosts = format!(
            "[host.'https://{secure}/v2/project']\noverride_path = true\nca = '{AUTHORITY}'\n[host.'http://{address}']"
        );
        write_hosts("_default", &hosts);
        assert_holds(pull(&name), "secure");

        // It may not say what the tag is, but it does serve the layer, which the origin has lost.
        write_hosts(origin.address(), &format!("[host.'http://{address}']\ncapabilities = ['pull']"));
        let image = image_with(&["origin"]);
        plain.push("app:other", &image);
        fs::remove_file(origin.blob_path(&image.layers().next().unwrap().digest())).unwrap();
        assert_holds(pull(&name), "origin");

        write_hosts(origin.address(), &format!("server = 'http://{address}'"));
        assert_holds(pull(&name), "plain");
    });
}

#[test]
fn a_broken_hosts_file_stops_the_pull() {
    isolated(|| {
        for (text, cause) in [
            ("\n[host", "line 2: "),
            ("server = 1", "server must be a string"),
            ("\n[host.'ftp://a']", "the host on line 2: a mirror's URL must be"),
            ("[host.a]\ncapabilities = 1", "the host on line 1: capabilities must be a list of strings"),
        ] {
            write_hosts("127.0.0.1:1", text);
            assert_fails(pull("127.0.0.1:1/app"), &format!("certs.d/127.0.0.1:1/hosts.toml: {cause}"));
        }
    });
}

#[test]
fn a_bad_mirror_is_refused_with_the_reason() {
    for (text, reason) in [
        ("", "must be https://"),
        ("docker.io=file:///mirror", "must be https://"),
        ("https://docker.io=https://mirror.test", "before `=`"),
        ("https://ada:secret@mirror.test", "config.json"),
        ("*=https://mirror.test/?ns", "no query"),
    ] {
        assert_fails(text.parse::<Mirror>(), reason);
    }
}
