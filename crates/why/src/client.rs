//! The command's end of the socket.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use minke_node::explanation::Explanation;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::protocol::{Answer, MAX_ANSWER_BYTES, Question, TIME_LIMIT};

/// All text in the explanation is safe to print.
pub async fn ask(socket: &Path, question: &Question) -> Result<Explanation> {
    let place = socket.display();
    // Twice the node's own, which is how long others may keep it busy.
    let limit = TIME_LIMIT * 2;
    let bytes = match tokio::time::timeout(limit, exchange(socket, question)).await {
        Ok(Ok(bytes)) => bytes,
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
            bail!("no `minke up` or `minke node` is running here: there is no {place}")
        }
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
            bail!("no `minke up` or `minke node` is running here: nothing listens on {place}")
        }
        Ok(Err(error)) => bail!("cannot ask the node at {place}: {error}"),
        Err(_) => bail!("the node at {place} did not answer within {limit:?}"),
    };
    ensure!(!bytes.is_empty(), "the node at {place} hung up without an answer");
    read(&bytes)
        .with_context(|| format!("what came from {place} is not a node's answer"))?
        .map_err(|said| anyhow!(said))
}

async fn exchange(socket: &Path, question: &Question) -> io::Result<Vec<u8>> {
    let (mut stream, mut answer) = (UnixStream::connect(socket).await?, Vec::new());
    stream.write_all((serde_json::to_string(question)? + "\n").as_bytes()).await?;
    stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await?;
    Ok(answer)
}

fn read(bytes: &[u8]) -> serde_json::Result<Result<Explanation, String>> {
    let mut answer: Value = serde_json::from_slice(bytes)?;
    answer.get_mut("explanation").into_iter().for_each(disarm);
    Ok(match serde_json::from_value(answer)? {
        Answer::Explanation(explanation) => Ok(*explanation),
        Answer::Error(said) => Err(said),
    })
}

/// Makes every string one line that cannot steer a terminal, here so that no field can be forgotten.
fn disarm(value: &mut Value) {
    let harmless = |c: char| match c {
        '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => ' ',
        // These reorder the text around them.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    };
    match value {
        Value::String(text) => *text = text.chars().map(harmless).collect(),
        Value::Array(items) => items.iter_mut().for_each(disarm),
        Value::Object(fields) => fields.values_mut().for_each(disarm),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use minke_node::explanation::Kind;
    use serde_json::json;
    use tokio::net::UnixListener;

    use super::*;

    fn sample() -> Value {
        serde_json::from_str(include_str!("version-1.json")).unwrap()
    }

    fn as_read(explanation: &Value) -> Explanation {
        read(json!({"explanation": explanation}).to_string().as_bytes()).unwrap().unwrap()
    }

    #[test]
    fn version_1_is_read_and_written_whole_and_may_be_added_to() {
        let mut sample = sample();
        assert_eq!(json!(as_read(&sample)), sample);
        (sample["novelty"], sample["timeline"][0]["kind"]) = (json!(1), json!("novelty"));
        assert_eq!(as_read(&sample).timeline[0].kind, Kind::Other);
    }

    #[test]
    fn no_control_character_gets_through() {
        let mut sample = sample();
        sample["timeline"][0]["detail"] = "a\x1b[2J\u{9b}\x07\x7f\u{202e}b\r\nc".into();
        assert_eq!(as_read(&sample).timeline[0].detail.as_deref(), Some("a�[2J����b  c"));
    }

    #[tokio::test]
    async fn a_node_that_is_absent_or_dead_or_something_else_is_named_as_such() {
        let directory = tempfile::tempdir().unwrap();
        let (path, question) = (directory.path().join("why.sock"), Question::parse("web", None).unwrap());
        let error = async || ask(&path, &question).await.unwrap_err().to_string();
        assert!(error().await.starts_with("no `minke up` or `minke node` is running here: there is no "));

        let listener = UnixListener::bind(&path).unwrap();
        for (reply, expected) in [("", "hung up without an answer"), ("HTTP/1.1 400", "is not a node's answer")] {
            let other = async {
                let (mut stream, _) = listener.accept().await.unwrap();
                while stream.read_u8().await.unwrap() != b'\n' {}
                stream.write_all(reply.as_bytes()).await.unwrap();
            };
            assert!(tokio::join!(error(), other).0.ends_with(expected));
        }
        drop(listener);
        assert!(error().await.contains("nothing listens on"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_that_hangs_is_given_up_on() {
        let directory = tempfile::tempdir().unwrap();
        let (path, question) = (directory.path().join("why.sock"), Question::parse("web", None).unwrap());
        let _deaf = UnixListener::bind(&path).unwrap();
        assert!(ask(&path, &question).await.is_err_and(|error| error.to_string().ends_with("not answer within 10s")));
    }
}
