//! Runs kubectl on a server that has minke's OpenAPI documents and upstream's discovery.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use minke_model::Kind;
use minke_testbed::Upstream;

const EXPLAINED: [(&str, &str); 4] = [
    ("deployment.spec.template.spec.containers.ports.containerPort", "<integer>"),
    ("pod.spec.containers", "<string> -required-"),
    ("crd.spec.versions.schema.openAPIV3Schema", "multipleOf\t<number>"),
    ("gadget.spec.size", "How big it is."),
];

pub(crate) fn check(upstream: &Upstream, kinds: &[Arc<Kind>]) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, home, is_over) =
        (listener.local_addr().unwrap(), tempfile::tempdir().unwrap(), AtomicBool::new(false));
    // The second form is read from version 2, in protobuf.
    let cases =
        ["plaintext", "plaintext-openapiv2"].map(|form| EXPLAINED.map(|(field, expected)| (form, field, expected)));
    let outputs: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let connections = listener.incoming().take_while(|_| !is_over.load(Ordering::SeqCst));
            connections.for_each(|connection| answer(&connection.unwrap(), upstream, kinds));
        });
        let explain = |(form, field, _): &(&str, &str, &str)| {
            let mut kubectl = Command::new(Upstream::tool("kubectl"));
            kubectl.env_clear().env("HOME", home.path()).arg(format!("--server=http://{address}"));
            kubectl.args(["explain", field, "--output", form]).output()
        };
        let outputs = cases.iter().flatten().map(explain).collect();
        is_over.store(true, Ordering::SeqCst);
        TcpStream::connect(address).unwrap();
        outputs
    });
    for ((form, field, expected), output) in cases.iter().flatten().zip(outputs) {
        let output = output.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && text.contains(expected), "{field} as {form}:\n{text}");
    }
}

fn answer(mut connection: &TcpStream, upstream: &Upstream, kinds: &[Arc<Kind>]) {
    let head: Vec<_> =
        BufReader::new(connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { return };
    let accept = head.iter().find_map(|line| line.strip_prefix("Accept: ")).unwrap_or_default();
    let (content_type, body) = match minke_openapi::document(path, accept, kinds) {
        Some(document) => (document.content_type, document.body()),
        None if path.starts_with("/openapi") => ("text/plain", Vec::new()),
        None => ("application/json", upstream.call("GET", path, &[], b"").1),
    };
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nConnection: close\r\n\r\n");
    connection.write_all(&[head.into_bytes(), body].concat()).unwrap();
}
