//! What a name means.

use minke_images::{Error, Reference};

#[test]
fn names_are_completed_as_containerd_does() {
    let digest = format!("sha256:{}", "ab".repeat(32));
    for (name, full) in [
        ("alpine", "docker.io/library/alpine:latest"),
        ("alpine:3.20", "docker.io/library/alpine:3.20"),
        ("team/app:V_1", "docker.io/team/app:V_1"),
        ("docker.io/alpine", "docker.io/library/alpine:latest"),
        ("index.docker.io/alpine", "docker.io/library/alpine:latest"),
        ("localhost", "docker.io/library/localhost:latest"),
        ("localhost:5000", "docker.io/library/localhost:5000"),
        ("localhost/app", "localhost/app:latest"),
        ("host:5000/a/b__c.d--e", "host:5000/a/b__c.d--e:latest"),
        ("Host/app", "Host/app:latest"),
        ("[::1]:5000/app:1", "[::1]:5000/app:1"),
        ("[::1]/app", "[::1]/app:latest"),
        (&format!("alpine:3@{digest}"), &format!("docker.io/library/alpine@{digest}")),
    ] {
        assert_eq!(Reference::parse(name).unwrap().to_string(), full);
    }
}

#[test]
fn malformed_names_are_refused() {
    let long = ["a".repeat(256), format!("a:{}", "t".repeat(129)), "ab".repeat(32), format!("a@md5:{:032}", 0)];
    let short = "|Alpine|a b|a:|:1|a:-1|a:1:2|a//b|/a|a/|a/../b|a..b|a___b|-a|é|a?b|a@|a@sha256:ab|https://h.test/a|\
        h.test:x/a|h.test:99999/a|-h.test/a|u:p@h.test/a|[x]/a:1/b|h.test/";
    for name in short.split('|').chain(long.iter().map(String::as_str)) {
        assert!(matches!(Reference::parse(name), Err(Error::InvalidName { .. })), "{name:?}");
    }
}
