//! One rule of a role, and what it allows.

use minke_model::Json;
use serde_json::Value;

use crate::Question;

const ANY: &str = "*";

pub(crate) struct Rule {
    pub verbs: Words,
    pub groups: Words,
    pub resources: Words,
    /// None means all.
    pub names: Words,
    pub paths: Words,
}

/// Sorted, so that a long list is searched quickly.
pub(crate) struct Words(Box<[Box<str>]>);

/// The smallest thing that a rule can allow.
#[derive(Clone, Copy)]
pub(crate) enum Right<'a> {
    Resource { verb: &'a str, group: &'a str, resource: &'a str, name: Option<&'a str> },
    Path { verb: &'a str, path: &'a str },
}

impl Rule {
    pub(crate) fn of(rule: &Value) -> Self {
        let [verbs, groups, resources, names, paths] = FIELDS.map(|field| Words::of(&rule[field]));
        Self { verbs, groups, resources, names, paths }
    }

    pub(crate) fn to_json(&self) -> Value {
        let lists = [&self.verbs, &self.groups, &self.resources, &self.names, &self.paths];
        let fields = FIELDS.into_iter().zip(lists).filter(|(_, words)| !words.is_empty());
        fields.map(|(field, words)| (field, Value::from_iter(words.iter()))).collect()
    }

    /// `resource` is the question's, with its subresource.
    pub(crate) fn answers(&self, question: &Question, resource: &str) -> bool {
        let Question { verb, group, name, path, .. } = *question;
        self.allows(match question.is_about_path() {
            true => Right::Path { verb, path },
            false => Right::Resource { verb, group, resource, name: Some(name) },
        })
    }

    pub(crate) fn allows(&self, right: Right) -> bool {
        match right {
            Right::Path { verb, path } => {
                let covers =
                    |own: &str| own == path || own.ends_with(ANY) && path.starts_with(own.trim_end_matches(ANY));
                self.verbs.cover(verb) && self.paths.iter().any(covers)
            }
            Right::Resource { verb, group, resource, name } => {
                let of_any =
                    || resource.split_once('/').is_some_and(|(_, sub)| self.resources.has(&format!("*/{sub}")));
                self.verbs.cover(verb)
                    && self.groups.cover(group)
                    && (self.resources.cover(resource) || of_any())
                    && (self.names.is_empty() || name.is_some_and(|name| self.names.has(name)))
            }
        }
    }

    /// There are as many as the product of its lists' lengths.
    pub(crate) fn rights(&self) -> impl Iterator<Item = Right<'_>> {
        let names = || self.names.iter().map(Some).chain(self.names.is_empty().then_some(None));
        // Without this, a rule with many verbs and groups would take long to yield nothing.
        let groups = || self.groups.iter().take_while(|_| !self.resources.is_empty());
        self.verbs.iter().flat_map(move |verb| {
            let resources = groups().flat_map(move |group| {
                let rights = move |resource| names().map(move |name| Right::Resource { verb, group, resource, name });
                self.resources.iter().flat_map(rights)
            });
            resources.chain(self.paths.iter().map(move |path| Right::Path { verb, path }))
        })
    }
}

const FIELDS: [&str; 5] = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];

impl Words {
    fn of(list: &Value) -> Self {
        let mut words: Vec<Box<str>> = list.texts().map(Box::from).collect();
        words.sort_unstable();
        words.dedup();
        Self(words.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|word| &**word)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn has(&self, word: &str) -> bool {
        self.0.binary_search_by(|own| (**own).cmp(word)).is_ok()
    }

    fn cover(&self, word: &str) -> bool {
        self.has(ANY) || self.has(word)
    }
}
