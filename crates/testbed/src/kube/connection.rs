//! HTTP/1.1, kept alive.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};

use serde_json::Value;

use super::TlsStream;

pub struct Connection(pub(super) BufReader<TlsStream>);

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    /// With the names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(each, _)| each == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

impl Connection {
    /// A PATCH is a strategic one. Returns the status and the body.
    pub fn request(&mut self, method: &str, path: &str, body: &Value) -> io::Result<(u16, String)> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let kind = if method == "PATCH" { "strategic-merge-patch+json" } else { "json" };
        let answer = self.exchange(method, path, &[&format!("Content-Type: application/{kind}")], body.as_bytes())?;
        Ok((answer.code, answer.text()))
    }

    /// Each header is a whole line.
    pub fn exchange(&mut self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> io::Result<Answer> {
        let mut answer = self.send(method, path, headers, body)?;
        let length = answer.header("content-length").and_then(|length| length.parse().ok());
        (&mut self.0).take(length.unwrap_or(0)).read_to_end(&mut answer.body)?;
        while answer.header("transfer-encoding").is_some() && self.read_chunk(&mut answer.body)? {}
        Ok(answer)
    }

    /// The events of a watch, which has begun when this returns.
    #[track_caller]
    pub fn watch(mut self, path: &str) -> impl Iterator<Item = Value> + use<> {
        assert_eq!(self.send("GET", path, &[], b"").expect("start a watch").code, 200, "{path}");
        let mut unread = Vec::new();
        std::iter::from_fn(move || {
            loop {
                if let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                    // `parse` is compiled with serde_json, which is optimized even when its caller is not.
                    return str::from_utf8(unread.drain(..=end).as_slice()).ok()?.parse().ok();
                }
                self.read_chunk(&mut unread).ok().filter(|is_open| *is_open)?;
            }
        })
    }

    /// Reads the answer up to its body.
    fn send(&mut self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> io::Result<Answer> {
        let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
        let head = format!("{method} {path} HTTP/1.1\r\nHost: test\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        self.0.get_mut().write_all(&[head.as_bytes(), body].concat())?;
        let code = self.line()?.split(' ').nth(1).and_then(|code| code.parse().ok());
        let mut answer = Answer { code: code.ok_or(ErrorKind::InvalidData)?, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = self.line()?.split_once(':') {
            answer.headers.push((name.to_ascii_lowercase(), value.trim().into()));
        }
        Ok(answer)
    }

    /// Returns false after the last.
    fn read_chunk(&mut self, body: &mut Vec<u8>) -> io::Result<bool> {
        let length = u64::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        (&mut self.0).take(length).read_to_end(body)?;
        self.line().map(|_| length > 0)
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line)? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().into()),
        }
    }
}
