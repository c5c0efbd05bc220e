//! Reads resolv.conf. What is done with it, and so every limit, is the caller's.

use std::path::Path;

pub const USUAL_FILE: &str = "/etc/resolv.conf";
/// Where systemd-resolved lists the servers behind its stub.
pub const BEHIND_THE_STUB: &str = "/run/systemd/resolve/resolv.conf";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ResolvConf {
    /// As they are written, which may be with a `%link`, or no address at all.
    pub servers: Vec<String>,
    /// Of the last such line, and without their final dots.
    pub searches: Vec<String>,
    /// Of all lines. A later one overrules an earlier one of its name.
    pub options: Vec<String>,
}

impl ResolvConf {
    /// A file that cannot be read says nothing.
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::parse(&std::fs::read_to_string(path).unwrap_or_default())
    }

    pub fn parse(text: &str) -> Self {
        let mut file = Self::default();
        for line in text.lines() {
            let mut words = line.split(['#', ';']).next().unwrap_or_default().split_whitespace();
            match words.next() {
                Some("nameserver") => file.servers.extend(words.next().map(String::from)),
                Some("search") => {
                    let domains = words.filter(|word| *word != ".");
                    file.searches = domains.map(|domain| domain.trim_end_matches('.').into()).collect();
                }
                Some("options") => file.options.extend(words.map(String::from)),
                _ => {}
            }
        }
        file
    }
}

#[test]
fn comments_and_spacing_change_nothing_and_the_last_search_line_counts() {
    let text = "# nameserver 10.0.0.9\n nameserver\t10.0.0.1 # the office\nnameserver fe80::1%eth0;old\nnameserver\n\
        nameservers 10.0.0.8\nsearch a\noptions ndots:2\nsearch b. . c ; d\r\noptions edns0 ndots:3";
    let ResolvConf { servers, searches, options } = ResolvConf::parse(text);
    let lists = [servers, searches, options].map(|list| list.join(" "));
    assert_eq!(lists, ["10.0.0.1 fe80::1%eth0", "b c", "ndots:2 edns0 ndots:3"]);
}
