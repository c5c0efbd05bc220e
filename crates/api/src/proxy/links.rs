//! Keeps the links of a proxied page within the proxy. The page is rewritten as it passes, and none of it is held.

use bytes::Bytes;
use http::HeaderMap;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http_body_util::BodyExt;

use crate::reply::Reply;
use crate::request::header;

const HTML: &str = "text/html";
const LINKING: [&str; 8] = ["action", "background", "cite", "data", "formaction", "href", "poster", "src"];
/// What these elements hold is not markup.
const RAW: [&str; 3] = ["script", "style", "textarea"];
/// Longer than any of those names.
const MAX_NAME: usize = 12;

/// A compressed page could not be rewritten.
pub(super) fn ask_for_plain_pages(request: &mut HeaderMap) {
    if header(request, ACCEPT).contains(HTML) {
        request.remove(ACCEPT_ENCODING);
    }
}

/// Puts `prefix`, a path with no final slash, before each link that starts at the server's root.
pub(super) fn rewrite(mut reply: Reply, prefix: &str) -> Reply {
    let is_page = header(reply.headers(), CONTENT_TYPE).to_ascii_lowercase().starts_with(HTML);
    if !is_page || reply.status() == 206 || reply.headers().contains_key(CONTENT_ENCODING) {
        return reply;
    }
    reply.headers_mut().remove(CONTENT_LENGTH);
    let mut page = Page::new(prefix);
    reply.map(|body| body.map_frame(move |frame| frame.map_data(|piece| page.pass(&piece))).boxed_unsync())
}

#[derive(Clone, Copy)]
enum State {
    Text,
    TagName,
    BeforeAttribute,
    AttributeName,
    BeforeValue,
    /// With no quote it ends at a space. `is_link` holds only until it is known whether the link starts at the root.
    Value {
        quote: Option<u8>,
        is_link: bool,
        has_slash: bool,
    },
    /// With how much of `</` and the tag's name has just been seen.
    Raw(usize),
}

struct Page {
    /// What follows a link's first slash, which has been sent by the time that the next byte shows it not to be `//`.
    insertion: String,
    state: State,
    tag: String,
    attribute: String,
}

impl Page {
    fn new(prefix: &str) -> Self {
        let insertion = format!("{}/", prefix.trim_start_matches('/')).replace('"', "%22").replace('\'', "%27");
        Self { insertion, state: State::Text, tag: String::new(), attribute: String::new() }
    }

    fn pass(&mut self, piece: &[u8]) -> Bytes {
        let mut out = Vec::with_capacity(piece.len());
        for &byte in piece {
            if matches!(self.state, State::Value { is_link: true, has_slash: true, .. }) && byte != b'/' {
                out.extend(self.insertion.bytes());
            }
            out.push(byte);
            self.state = self.after(byte.to_ascii_lowercase());
        }
        out.into()
    }

    fn after(&mut self, byte: u8) -> State {
        use State::*;
        let is_space = byte.is_ascii_whitespace();
        match self.state {
            Text | TagName if byte == b'<' => {
                self.tag.clear();
                TagName
            }
            Text => Text,
            Raw(seen) => match b"</".iter().chain(self.tag.as_bytes()).nth(seen) {
                None => Text,
                Some(awaited) if *awaited == byte => Raw(seen + 1),
                Some(_) => Raw(usize::from(byte == b'<')),
            },
            TagName if self.tag.is_empty() && !byte.is_ascii_alphabetic() => Text,
            Value { quote: Some(quote), .. } if byte == quote => BeforeAttribute,
            Value { quote, is_link, has_slash } if quote.is_some() || !(is_space || byte == b'>') => {
                Value { quote, is_link: is_link && !has_slash && byte == b'/', has_slash: true }
            }
            _ if byte == b'>' && RAW.contains(&&*self.tag) => Raw(0),
            _ if byte == b'>' => Text,
            BeforeValue if is_space => BeforeValue,
            BeforeValue => {
                let quote = Some(byte).filter(|byte| b"\"'".contains(byte));
                let is_link = LINKING.contains(&&*self.attribute) && (quote.is_some() || byte == b'/');
                Value { quote, is_link, has_slash: quote.is_none() }
            }
            _ if is_space || byte == b'/' => BeforeAttribute,
            TagName => {
                spell(&mut self.tag, byte);
                TagName
            }
            _ if byte == b'=' => BeforeValue,
            state => {
                if !matches!(state, AttributeName) {
                    self.attribute.clear();
                }
                spell(&mut self.attribute, byte);
                AttributeName
            }
        }
    }
}

fn spell(name: &mut String, byte: u8) {
    if name.len() < MAX_NAME {
        name.push(byte.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(page: &str, piece_bytes: usize) -> String {
        let mut rewriter = Page::new("/@");
        String::from_utf8(page.as_bytes().chunks(piece_bytes).flat_map(|it| rewriter.pass(it)).collect()).unwrap()
    }

    #[test]
    fn only_links_from_the_root_are_led_through_the_proxy() {
        for expected in [
            r#"<a title="a > b" href="/@/x/y">é</a><IMG SRC = '/@/'/><form action=/@/x method=post>"#,
            r#"<a href="//host/x"><a href="x/y"><a href="https://host/x"><a href=""><a href=x/y><a href=/@/>"#,
            r#"<a title="/x" data-src="/x"> 1 < 2 href="/x" <!-- it's --> <a download href="/@/x">"#,
            r#"<script src="/@/x">if (a<b) c = '<a href="/x">'; <</script><a href="/@/x">"#,
        ] {
            assert_eq!(rewritten(&expected.replace("/@", ""), 1000), expected);
        }
    }

    #[test]
    fn nothing_is_lost_or_changed_however_a_page_is_cut() {
        let words = ["<a ", "<script", "</script", "<", ">", " href", "=", "\"", "'", "/", " ", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let page = String::from_iter((0..40).map(|_| words[random.usize(..words.len())]));
            let whole = rewritten(&page, 1000);
            assert_eq!(whole.replace("@/", ""), page);
            assert_eq!(rewritten(&page, random.usize(1..5)), whole);
        }
    }
}
