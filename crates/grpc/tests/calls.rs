//! A client and a server of this crate, on one socket.

#![allow(clippy::unwrap_used)]

use std::future::pending;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream;
use minke_grpc::{Channel, Code, Router, Status, listen, serve, service};

service!(calls of "test.Echo" {
    GREET = "Greet": String => String;
    SPELL = "Spell": String => String;
    HANG = "Hang": () => ();
    ABSENT = "Absent": () => ();
});

const LIMIT: Duration = Duration::from_secs(60);

#[tokio::test]
async fn calls_are_answered_streamed_refused_or_timed_out() {
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("echo.sock");
    let channel = Channel::new("the echo", &socket);
    assert_eq!(channel.call(HANG, &(), LIMIT).await.unwrap_err().code(), Code::Unavailable);

    let router = Router::new(Arc::new("hello"))
        .on(GREET, |greeting, name| async move { Ok(format!("{greeting} {name}")) })
        .on(HANG, |_, ()| pending())
        .on_stream(SPELL, |_, word| {
            stream::iter(word.chars().map(|letter| Ok::<_, Status>(letter.to_string())).collect::<Vec<_>>())
        });
    drop(listen(&socket).unwrap());
    tokio::spawn(serve(listen(&socket).unwrap(), Arc::new(router), pending()));
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert_eq!(channel.call(GREET, &"you".into(), LIMIT).await.unwrap(), "hello you");
    assert_eq!(channel.call(ABSENT, &(), LIMIT).await.unwrap_err().code(), Code::Unimplemented);
    assert_eq!(channel.call(HANG, &(), Duration::from_millis(10)).await.unwrap_err().code(), Code::DeadlineExceeded);
    let mut letters = channel.connection().await.unwrap().stream(SPELL, "ab".into()).await.unwrap();
    for expected in [Some("a"), Some("b"), None] {
        assert_eq!(letters.next().await.unwrap().as_deref(), expected);
    }
}
