//! A request's path and query, decoded once.

use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_decode_str, utf8_percent_encode};

use crate::reply::Refusal;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) struct Target {
    uri: Uri,
    path: String,
}

impl Target {
    pub(crate) fn parse(uri: &Uri) -> Result<Self, Refusal> {
        let path = percent_decode_str(uri.path()).decode_utf8().ok().filter(|path| path.starts_with('/'));
        let path = path.ok_or_else(|| Refusal::bad_request("the path must start with a slash, and be UTF-8\n"))?;
        Ok(Self { path: path.into(), uri: uri.clone() })
    }

    /// A slash at the end makes no difference.
    pub(crate) fn segments(&self) -> Vec<&str> {
        self.path.split_terminator('/').skip(1).collect()
    }

    /// A path with `.`, `..` or a doubled slash is never served. The client is sent to the path that it stands for.
    pub(crate) fn tidier_location(&self) -> Option<String> {
        let (segments, mut tidy) = (self.segments(), Vec::new());
        for segment in &segments {
            match *segment {
                "" | "." => {}
                ".." => drop(tidy.pop()),
                name => tidy.push(name),
            }
        }
        (tidy != segments).then(|| {
            let names: Vec<_> = tidy.iter().map(|name| utf8_percent_encode(name, ESCAPED).to_string()).collect();
            let query = self.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            format!("/{}{query}", names.join("/"))
        })
    }

    pub(crate) fn query(&self) -> Result<Parameters, Refusal> {
        Parameters::parse(self.uri.query().unwrap_or_default().as_bytes())
    }
}

/// Of a query or a form.
pub(crate) struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// What is not UTF-8 is refused, not replaced: it could be a part of a command.
    pub(crate) fn parse(encoded: &[u8]) -> Result<Self, Refusal> {
        let decode = |part: Option<&[u8]>| {
            let spaced: Vec<_> =
                part.unwrap_or_default().iter().map(|&it| if it == b'+' { b' ' } else { it }).collect();
            let text = percent_decode(&spaced).decode_utf8();
            text.map(String::from).map_err(|_| Refusal::bad_request("a parameter is not UTF-8\n"))
        };
        let pairs = encoded.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
            let mut parts = pair.splitn(2, |byte| *byte == b'=');
            Ok((decode(parts.next())?, decode(parts.next())?))
        });
        pairs.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |pair| pair.0 == key).map(|pair| pair.1.as_str())
    }

    pub(crate) fn first<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).next()
    }

    /// As Kubernetes reads a boolean option.
    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.first(key).is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untidy_path_leads_to_its_tidy_form_on_the_same_host() {
        let location = |uri: &str| Target::parse(&uri.parse().unwrap()).unwrap().tidier_location();
        for tidy in ["/", "/pods", "/pods/", "/%70ods", "/exec/a/b.c/d?x=../"] {
            assert_eq!(location(tidy), None, "{tidy}");
        }
        for (untidy, tidy) in [
            ("/stats/../pods?a=b", "/pods?a=b"),
            ("/stats%2f%2e%2e%2fexec/a/b/c", "/exec/a/b/c"),
            ("/../.././pods", "/pods"),
            ("//other.test//", "/other.test"),
            ("/./%5Cother.test%0d%0a", "/%5Cother.test%0D%0A"),
        ] {
            assert_eq!(location(untidy).as_deref(), Some(tidy));
        }
    }

    #[test]
    fn parameters_keep_their_order_and_their_text() {
        let parameters = Parameters::parse(b"c=sh&x&c=a+b%2B%26=%C3%A9&&c=").unwrap();
        assert_eq!(parameters.all("c").collect::<Vec<_>>(), ["sh", "a b+&=é", ""]);
        assert!(parameters.is_on("x") && !parameters.is_on("y"));
        assert!(Parameters::parse(b"c=%ff").is_err());
    }
}
