use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use minke_tls::Holder;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConnection, Connection, RootCertStore, ServerConnection};
use tempfile::TempDir;

use super::*;
use crate::identity::{DAY, EARLIEST, RENEW_AFTER};

const TODAY: u64 = EARLIEST + 100 * DAY;

fn names() -> Names {
    let hosts = ["localhost", "127.0.0.1", "::1", "*.example.test"].map(String::from).into();
    Names { node_name: "one".into(), hosts, server: "https://127.0.0.1:6443".into() }
}

fn open_at(now: u64) -> (TempDir, Arc<Pki>) {
    let directory = TempDir::new().unwrap();
    let pki = Pki::open_at(directory.path(), names(), now).unwrap();
    (directory, pki)
}

fn read(pki: &Pki, name: &str) -> String {
    fs::read_to_string(pki.directory.join(name)).unwrap()
}

fn verify(pki: &Pki, certificate: &CertificateDer, now: u64) -> Option<Holder> {
    let algorithms = minke_tls::provider().signature_verification_algorithms.all;
    let now = UnixTime::since_unix_epoch(Duration::from_secs(now));
    Holder::verify(certificate, &[], pki.anchors(), algorithms, now).ok()
}

/// The name and group that a kubeconfig's text proves at some time.
fn holder(pki: &Pki, kubeconfig: &str, now: u64) -> Option<String> {
    let certificate = CertificateDer::from_pem_slice(files::pem_in_kubeconfig(kubeconfig).as_bytes()).ok()?;
    verify(pki, &certificate, now).map(|holder| format!("{} in {}", holder.name, holder.groups.join(",")))
}

/// Returns the certificate that the client showed.
fn shake_hands(
    client: Arc<ClientConfig>,
    pki: &Pki,
    host: &'static str,
) -> Result<Option<CertificateDer<'static>>, rustls::Error> {
    let mut from = Connection::from(ClientConnection::new(client, host.try_into().unwrap())?);
    let mut to = Connection::from(ServerConnection::new(pki.server_config())?);
    for _ in 0..4 {
        let mut wire = Vec::new();
        while from.wants_write() {
            from.write_tls(&mut wire).unwrap();
        }
        let mut rest = &wire[..];
        while !rest.is_empty() {
            to.read_tls(&mut rest).unwrap();
            to.process_new_packets()?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    assert!(!from.is_handshaking() && !to.is_handshaking());
    Ok(to.peer_certificates().map(|chain| chain[0].clone()))
}

fn trusting_only(ca_pem: &str) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes()).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(Arc::new(minke_tls::provider()));
    Arc::new(builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth())
}

#[test]
fn a_first_start_writes_the_identities_and_only_root_can_read_a_key() {
    let (_directory, pki) = open_at(TODAY);
    assert_eq!(holder(&pki, &read(&pki, ADMIN_KUBECONFIG), TODAY).unwrap(), "minke-admin in system:masters");
    assert_eq!(holder(&pki, &read(&pki, NODE_KUBECONFIG), TODAY).unwrap(), "system:node:one in system:nodes");
    assert_eq!(read(&pki, CA_CERTIFICATE), pki.ca_pem());
    assert!(!pki.ca_pem().contains("KEY"));
    pki.node_serving_file(vec!["one".into()]).unwrap();
    for name in [ADMIN_KUBECONFIG, NODE_KUBECONFIG, CA_KEY, NODE_SERVING] {
        assert_eq!(fs::metadata(pki.directory.join(name)).unwrap().mode() & 0o777, 0o600, "{name}");
    }
}

#[test]
fn a_second_start_writes_nothing() {
    let (directory, first) = open_at(now());
    let inodes = |pki: &Pki| {
        pki.node_serving_file(vec!["one".into(), "10.0.0.1".into()]).unwrap();
        let all = [ADMIN_KUBECONFIG, NODE_KUBECONFIG, CA_KEY, CA_CERTIFICATE, NODE_SERVING];
        all.map(|name| (fs::metadata(pki.directory.join(name)).unwrap().ino(), read(pki, name)))
    };
    let before = inodes(&first);
    assert_eq!(inodes(&Pki::open(directory.path(), names()).unwrap()), before);
}

#[test]
fn the_server_is_trusted_for_its_hosts_and_no_others() {
    let (directory, pki) = open_at(now());
    let client = trusting_only(pki.ca_pem());
    for host in ["localhost", "127.0.0.1", "::1", "a.example.test"] {
        assert_eq!(shake_hands(client.clone(), &pki, host), Ok(None));
    }
    assert!(shake_hands(client.clone(), &pki, "10.0.0.2").is_err());
    let moved = Pki::open(directory.path(), Names { hosts: vec!["10.0.0.2".into()], ..names() }).unwrap();
    assert_eq!(shake_hands(client, &moved, "10.0.0.2"), Ok(None));
    let bad = Pki::open(directory.path(), Names { hosts: vec!["a b".into()], ..names() });
    assert!(matches!(bad, Err(Error::Host(host)) if host == "a b"));
}

#[test]
fn the_api_shows_its_certificate_to_a_node_that_another_has_signed() {
    let ((_one, pki), (_other, stranger)) = (open_at(now()), open_at(now()));
    let shown = shake_hands(pki.node_client_config(), &stranger, "elsewhere").unwrap().unwrap();
    assert_eq!(verify(&pki, &shown, now()).unwrap().name, "minke-api");
    assert_eq!(verify(&stranger, &shown, now()), None);
}

#[test]
fn files_follow_a_new_name_and_address() {
    let (directory, pki) = open_at(now());
    let serving = fs::read(pki.node_serving_file(vec!["one".into()]).unwrap()).unwrap();
    let names = Names { node_name: "two".into(), server: "https://[::1]:7443".into(), ..names() };
    let pki = Pki::open(directory.path(), names).unwrap();
    assert_eq!(holder(&pki, &read(&pki, NODE_KUBECONFIG), now()).unwrap(), "system:node:two in system:nodes");
    assert!(read(&pki, ADMIN_KUBECONFIG).contains("server: https://[::1]:7443\n"));
    assert_ne!(fs::read(pki.node_serving_file(vec!["two".into()]).unwrap()).unwrap(), serving);
}

#[test]
fn what_a_power_cut_or_a_chmod_spoils_is_written_again() {
    let (directory, pki) = open_at(TODAY);
    let (admin, path) = (read(&pki, ADMIN_KUBECONFIG), |name| directory.path().join(name));
    fs::set_permissions(path(NODE_KUBECONFIG), fs::Permissions::from_mode(0o644)).unwrap();
    for length in [0, admin.len() / 2, admin.len() - 30] {
        fs::write(path(ADMIN_KUBECONFIG), &admin[..length]).unwrap();
        fs::write(path("admin.conf.tmp"), "left over").unwrap();
        fs::write(path(CA_CERTIFICATE), "").unwrap();
        let again = Pki::open_at(directory.path(), names(), TODAY).unwrap();
        assert!(holder(&pki, &read(&again, ADMIN_KUBECONFIG), TODAY).is_some());
        assert_eq!(read(&again, CA_CERTIFICATE), pki.ca_pem());
    }
    assert_eq!(fs::metadata(path(NODE_KUBECONFIG)).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_kubeconfig_is_renewed_after_a_month_and_its_copies_last_a_year() {
    let (_directory, pki) = open_at(TODAY);
    let copy = read(&pki, ADMIN_KUBECONFIG);
    assert_eq!(pki.refresh(TODAY + DAY), TODAY + RENEW_AFTER);
    assert_eq!(read(&pki, ADMIN_KUBECONFIG), copy);
    assert_eq!(pki.refresh(TODAY + RENEW_AFTER), TODAY + 2 * RENEW_AFTER);
    assert!(holder(&pki, &copy, TODAY + YEAR).is_some());
    assert_eq!(holder(&pki, &copy, TODAY + YEAR + 1), None);
    assert!(holder(&pki, &read(&pki, ADMIN_KUBECONFIG), TODAY + YEAR + 1).is_some());
}

#[test]
fn a_renewal_that_cannot_be_written_stops_only_what_has_expired() {
    let (directory, _) = open_at(TODAY);
    fs::create_dir(directory.path().join("admin.conf.tmp")).unwrap();
    let pki = Pki::open_at(directory.path(), names(), TODAY + RENEW_AFTER).unwrap();
    assert_eq!(pki.refresh(TODAY + RENEW_AFTER), TODAY + RENEW_AFTER + RETRY_AFTER);
    assert!(Pki::open_at(directory.path(), names(), TODAY + 2 * YEAR).is_err());
}

#[test]
fn a_clock_that_was_wrong_does_no_lasting_harm() {
    for wrong in [0, TODAY + 70 * YEAR] {
        let (_directory, pki) = open_at(wrong);
        for time in [wrong, TODAY] {
            assert!(holder(&pki, &read(&pki, ADMIN_KUBECONFIG), time).is_some(), "made at {wrong}, used at {time}");
        }
        assert_eq!(shake_hands(trusting_only(pki.ca_pem()), &pki, "localhost"), Ok(None));
        assert_eq!(pki.refresh(TODAY), TODAY + RENEW_AFTER);
        assert_eq!(holder(&pki, &read(&pki, ADMIN_KUBECONFIG), TODAY + 2 * YEAR), None);
    }
}

#[test]
fn a_handshake_renews_the_certificate_in_memory() {
    let (_directory, pki) = open_at(now() + 70 * YEAR);
    let shown = shake_hands(pki.node_client_config(), &pki, "localhost").unwrap().unwrap();
    assert_eq!(verify(&pki, &shown, now().max(EARLIEST) + 2 * YEAR), None);
}

/// Its keys were made for this test, and guard nothing.
const SAMPLE: &str = include_str!("sample-authority.pem");

fn open_with(authority: &str) -> (TempDir, Result<Arc<Pki>, Error>) {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("pki")).unwrap();
    fs::write(directory.path().join(CA_KEY), authority).unwrap();
    let opened = Pki::open(directory.path(), names());
    assert_eq!(fs::read_to_string(directory.path().join(CA_KEY)).unwrap(), authority);
    (directory, opened)
}

#[test]
fn the_first_format_still_issues_under_its_certificate() {
    let (_directory, pki) = open_with(SAMPLE);
    let pki = pki.unwrap();
    assert_eq!(shake_hands(trusting_only(SAMPLE), &pki, "localhost"), Ok(None));
    let signature = pki.token_key().sign(b"message").unwrap();
    assert!(pki.token_key().has_signed(b"message", &signature) && !pki.token_key().has_signed(b"other", &signature));
    assert!(!pki.anchors()[0].subject_public_key_info.ends_with(pki.token_key().coordinates().1));
}

#[test]
fn a_newer_or_damaged_authority_is_refused_and_left_as_it_is() {
    let refusal = |text: &str| open_with(text).1.err().unwrap().to_string();
    assert!(refusal(&SAMPLE.replace("format 1", "format 2")).contains("it has format 2, and this minke reads only 1"));
    let (_directory, other) = open_at(TODAY);
    let mismatched = SAMPLE.replace(identity::pem_block(SAMPLE, "CERTIFICATE").unwrap(), other.ca_pem());
    for damaged in ["", &SAMPLE[..SAMPLE.len() - 60], &SAMPLE[5..], &mismatched] {
        assert!(refusal(damaged).contains("it is damaged"));
    }
}
