use minke_client::Change;
use serde_json::{Value, json};

use super::*;
use crate::catalogue::{SERVICE_LABEL, Slice};

fn service(name: &str, spec: Value) -> Service {
    Service::read(&json!({"metadata": {"namespace": "shop", "name": name}, "spec": spec}))
}

pub(crate) fn slice(name: &str, service: &str, endpoints: Value) -> Slice {
    let metadata = json!({"namespace": "shop", "name": name, "labels": {SERVICE_LABEL: service}});
    let ports = json!([{"name": "sql", "protocol": "TCP", "port": 5432}]);
    Slice::read(&json!({"metadata": metadata, "ports": ports, "endpoints": endpoints}))
}

pub(crate) fn example() -> Zone {
    let ports =
        json!([{"name": "sql", "protocol": "TCP", "port": 54}, {"name": "log", "protocol": "UDP", "port": 514}]);
    let alias = |name, target| service(name, json!({"type": "ExternalName", "externalName": target}));
    let mut catalogue = Catalogue::default();
    catalogue.take(Change::Listed(vec![
        service("web", json!({"clusterIPs": ["10.96.0.7"], "ports": ports})),
        service("db", json!({"clusterIP": "None", "ports": ports})),
        service("idle", json!({"clusterIP": "None"})),
        alias("far", "example.test."),
        alias("near", "web.shop.svc.cluster.local"),
        alias("loop", "loop.shop.svc.cluster.local"),
        alias("fixed", "192.0.2.1"),
        alias("twin", "10.96.0.7"),
    ]));
    let first = json!({"addresses": ["10.73.0.1"], "hostname": "db-0"});
    let unready = json!({"addresses": ["10.73.0.3"], "hostname": "db-2", "conditions": {"ready": false}});
    catalogue.take(Change::Listed(vec![
        slice("a", "db", json!([first, {"addresses": ["10.73.0.2"], "conditions": {"ready": true}}, unready])),
        // An endpoint may be in two slices for a while.
        slice("b", "db", json!([first])),
        slice("c", "web", json!([{"addresses": ["10.73.0.1"]}])),
        slice("d", "gone", json!([{"addresses": ["10.73.0.9"]}])),
        slice("e", "far", json!([{"addresses": ["10.73.0.8"]}])),
    ]));
    let ranges = ["10.73.0.0/16", "10.96.0.0/16"].map(|range| range.parse().unwrap());
    Zone { domain: name_of("cluster.local").unwrap(), ranges, catalogue }
}

/// `question` is as in `A web.shop.svc.@`, where `@` is the domain.
fn answer(zone: &Zone, question: &str) -> String {
    let (wanted, name) = question.split_once(' ').unwrap();
    let text = match zone.find(&name_of(&name.replace('@', "cluster.local")).unwrap(), wanted.parse().unwrap()) {
        Finding::Records(Records { answers, hosts }) => {
            let hosts = hosts.iter().map(|(name, address)| format!("{name}={address}"));
            Vec::from_iter(answers.iter().map(RData::to_string).chain(hosts)).join(", ")
        }
        Finding::Alias(target) => format!("alias {target}"),
        Finding::NoSuchName => "none".into(),
        Finding::Elsewhere => "elsewhere".into(),
    };
    text.replace("cluster.local.", "@")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let zone = example();
    cases.iter().for_each(|(question, expected)| assert_eq!(answer(&zone, question), *expected, "{question}"));
}

#[test]
fn a_service_has_its_address_its_ports_and_its_name() {
    check(&[
        ("A web.shop.svc.@", "10.96.0.7"),
        ("A WEB.Shop.SVC.Cluster.LOCAL", "10.96.0.7"),
        ("AAAA web.shop.svc.@", ""),
        ("SRV _sql._tcp.web.shop.svc.@", "0 100 54 web.shop.svc.@, web.shop.svc.@=10.96.0.7"),
        ("SRV web.shop.svc.@", "0 50 54 web.shop.svc.@, 0 50 514 web.shop.svc.@, web.shop.svc.@=10.96.0.7"),
        ("SRV _sql._udp.web.shop.svc.@", "none"),
        ("A _udp.web.shop.svc.@", ""),
        ("A 10-73-0-1.web.shop.svc.@", "10.73.0.1"),
        ("PTR 7.0.96.10.in-addr.arpa", "web.shop.svc.@"),
    ]);
}

#[test]
fn a_headless_service_has_its_ready_endpoints() {
    let locations = "0 50 5432 10-73-0-2.db.shop.svc.@, 0 50 5432 db-0.db.shop.svc.@, \
        10-73-0-2.db.shop.svc.@=10.73.0.2, db-0.db.shop.svc.@=10.73.0.1";
    check(&[
        ("A db.shop.svc.@", "10.73.0.1, 10.73.0.2"),
        ("A db-0.db.shop.svc.@", "10.73.0.1"),
        ("A 10-73-0-2.db.shop.svc.@", "10.73.0.2"),
        ("A db-2.db.shop.svc.@", "none"),
        ("A idle.shop.svc.@", "none"),
        ("SRV _sql._tcp.db.shop.svc.@", locations),
        ("SRV db.shop.svc.@", locations),
        ("PTR 1.0.73.10.in-addr.arpa", "db-0.db.shop.svc.@"),
        ("PTR 2.0.73.10.in-addr.arpa", "10-73-0-2.db.shop.svc.@"),
        ("PTR 9.0.73.10.in-addr.arpa", "none"),
    ]);
}

#[test]
fn the_rest_of_the_domain_is_as_specified() {
    check(&[
        ("A far.shop.svc.@", "alias example.test."),
        ("A fixed.shop.svc.@", "192.0.2.1"),
        ("A 10-1-2-3.any.pod.@", "10.1.2.3"),
        ("AAAA fd00--1.any.pod.@", "fd00::1"),
        ("A name.any.pod.@", "none"),
        ("TXT dns-version.@", "1.1.0"),
        ("NS @", "kube-dns.kube-system.svc.@"),
        ("A shop.svc.@", ""),
        ("A sho.svc.@", "none"),
        ("A *.shop.svc.@", "none"),
        ("A a.b.c.web.shop.svc.@", "none"),
        ("A example.test.shop.svc.@", "none"),
        ("A example.test", "elsewhere"),
        ("A notcluster.local", "elsewhere"),
        ("PTR 9.2.0.192.in-addr.arpa", "elsewhere"),
    ]);
}

#[test]
fn an_external_name_has_no_reverse_record() {
    check(&[
        ("PTR 1.2.0.192.in-addr.arpa", "elsewhere"),
        ("PTR 7.0.96.10.in-addr.arpa", "web.shop.svc.@"),
        ("PTR 8.0.73.10.in-addr.arpa", "none"),
    ]);
}

#[test]
fn a_slice_counts_for_the_service_that_it_names_now() {
    let mut zone = example();
    zone.catalogue.take(Change::Put(slice("a", "idle", json!([{"addresses": ["10.73.0.5"]}]))));
    assert_eq!([answer(&zone, "A db.shop.svc.@"), answer(&zone, "A idle.shop.svc.@")], ["10.73.0.1", "10.73.0.5"]);
    zone.catalogue.take(Change::Deleted(slice("b", "", json!([]))));
    assert_eq!(answer(&zone, "A db.shop.svc.@"), "none");
}
