//! Connections straight to the node's HTTPS port that leave HTTP for a streaming protocol.

use minke_testbed::TlsStream;

use super::{NODE_IP, Scene, api};

impl Scene<'_> {
    /// An exec in the pod `a`, on which each message starts with the number of its channel.
    #[track_caller]
    pub(crate) fn exec_by_websocket(&self, query: &str) -> TlsStream {
        api::client().at(NODE_IP, 10250).websocket(&self.exec_path(query))
    }

    /// An exec in the pod `a`, in which no stream has been opened yet.
    #[track_caller]
    pub(crate) fn exec_by_spdy(&self, query: &str) -> TlsStream {
        let headers = ["Upgrade: SPDY/3.1", "X-Stream-Protocol-Version: v4.channel.k8s.io"];
        api::client().at(NODE_IP, 10250).upgrade("POST", &self.exec_path(query), &headers)
    }

    fn exec_path(&self, query: &str) -> String {
        format!("/exec/{}/a/main?{query}", self.namespace)
    }
}
