//! What the proxies pass on, and where they will not go.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::rig::Rig;

#[test]
fn a_proxy_passes_no_credentials_on_and_keeps_redirects_and_links_inside() {
    let (rig, listener) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = format!("/api/v1/nodes/own:{}/proxy", listener.local_addr().unwrap().port());
    rig.admin.call("POST", "/api/v1/nodes", &json!({"metadata": {"name": "own"}}));
    let server = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&socket).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        let fields = "Location: /login\r\nContent-Type: text/html\r\nContent-Length: 15";
        write!(socket, "HTTP/1.1 302 Found\r\n{fields}\r\n\r\n<a href=/login>").unwrap();
        head
    });
    let headers =
        ["Authorization: Bearer secret", "Impersonate-User: a", "Impersonate-Group: system:masters", "X-Kept: 1"];
    let answer = rig.send("GET", &format!("{proxy}/a%2Fb?c=d"), &headers, "");
    assert_eq!((answer.code, answer.text()), (302, format!("<a href={proxy}/login>")));
    assert_eq!(answer.header("location"), Some(&*format!("{proxy}/login")));

    let head = server.join().unwrap();
    assert_eq!(head[0], "GET /a%2Fb?c=d HTTP/1.1");
    assert!(head.contains(&"x-kept: 1".into()), "{head:?}");
    assert!(!head.iter().any(|line| line.contains("secret") || line.starts_with("impersonate")), "{head:?}");
}

#[test]
fn a_pods_status_cannot_lead_the_proxy_to_this_machine() {
    let (rig, listener) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let base = "/api/v1/namespaces/default";
    rig.admin.call("POST", &format!("{base}/serviceaccounts"), &json!({"metadata": {"name": "default"}}));
    let pod = json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    rig.admin.call("POST", &format!("{base}/pods"), &pod);
    let status = json!({"status": {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}});
    rig.admin.call("PATCH", &format!("{base}/pods/a/status"), &status);

    let answer = rig.send("GET", &format!("{base}/pods/a:{}/proxy/", listener.local_addr().unwrap().port()), &[], "");
    assert_eq!(answer.code, 400, "{}", answer.text());
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
