//! Where the objects of one kind are served.

use minke_client::{Client, Error, METADATA_LIST, escaped};
use minke_model::Json;
use serde_json::Value;

use super::Key;

const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const PAGE: usize = 250;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

impl Resource {
    pub(crate) fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [group, version, kind, plural] = [group, version, kind, plural].map(String::from);
        Self { group, version, kind, plural, is_namespaced: true }
    }

    pub(crate) fn global(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { is_namespaced: false, ..Self::namespaced(api_version, kind, plural) }
    }

    /// All that can be listed, watched and deleted, each once.
    pub(crate) async fn discover(client: &Client) -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        for path in ["/api", "/apis"] {
            let document = client.get_as(path, DISCOVERY).await?;
            if document["kind"] != "APIGroupDiscoveryList" {
                return Err(Error::Garbled);
            }
            all.extend(document["items"].items().iter().flat_map(Self::of_group));
        }
        Ok(all)
    }

    /// Each at the most preferred version that has it.
    fn of_group(group: &Value) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        // These are the core group's events, under other field names.
        for version in group["versions"].items().iter().filter(|_| group.name() != "events.k8s.io") {
            for served in version["resources"].items() {
                let can = |verb| served["verbs"].texts().any(|each| each == verb);
                let plural = served["resource"].text();
                if can("list") && can("watch") && can("delete") && all.iter().all(|known| known.plural != plural) {
                    all.push(Self {
                        group: group.name().into(),
                        version: version["version"].text().into(),
                        kind: served["responseKind"]["kind"].text().into(),
                        plural: plural.into(),
                        is_namespaced: served["scope"] == "Namespaced",
                    });
                }
            }
        }
        all
    }

    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// As in `widgets.example.com`, which is also the name of its definition.
    pub(crate) fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// The path of a namespace's objects, or of all if it is empty.
    pub(crate) fn collection(&self, namespace: &str) -> String {
        let root = format!("/{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version());
        match namespace {
            "" => format!("{root}/{}", self.plural),
            _ => format!("{root}/namespaces/{}/{}", escaped(namespace), self.plural),
        }
    }

    pub(crate) fn path(&self, key: &Key) -> String {
        format!("{}/{}", self.collection(key.namespace()), escaped(key.name()))
    }

    /// The metadata of the objects that the server has now, whatever a cache may think.
    pub(crate) fn pages<'a>(&self, client: &'a Client, namespace: &str) -> Pages<'a> {
        Pages { client, path: self.collection(namespace), rest: Some(String::new()) }
    }
}

pub(crate) struct Pages<'a> {
    client: &'a Client,
    path: String,
    rest: Option<String>,
}

impl Pages<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Value>, Error> {
        let Some(rest) = self.rest.take() else { return Ok(None) };
        let path = format!("{}?limit={PAGE}&continue={}", self.path, escaped(&rest));
        let mut list = self.client.get_as(&path, METADATA_LIST).await?;
        self.rest = Some(list["metadata"]["continue"].text().to_owned()).filter(|rest| !rest.is_empty());
        Ok(Some(list.remove("items")))
    }
}

#[test]
fn a_resource_is_discovered_once_at_its_best_version_if_it_can_be_collected() {
    use serde_json::json;
    let served =
        |plural: &str| json!({"resource": plural, "scope": "Namespaced", "verbs": ["list", "watch", "delete"]});
    let group = json!({"metadata": {"name": "a.io"}, "versions": [
        {"version": "v2", "resources": [served("new"), {"resource": "reviews", "verbs": ["create"]}]},
        {"version": "v1", "resources": [served("new"), served("old")]},
    ]});
    let paths = Resource::of_group(&group).into_iter().map(|resource| resource.path(&Key::new("n", "x:y")));
    assert_eq!(Vec::from_iter(paths), ["/apis/a.io/v2/namespaces/n/new/x%3Ay", "/apis/a.io/v1/namespaces/n/old/x%3Ay"]);
}
