//! The pages under `/metrics`.

mod cadvisor;
mod node;
mod probes;
mod resource;
mod text;
mod volumes;

use std::sync::Arc;

use minke_cri::ContainerFilter;

pub use self::text::{Family, Kind};
pub(crate) use self::text::{Histogram, Labels, Text};
use crate::usage::ask;
use crate::{Error, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    /// `/metrics` itself.
    Node,
    Resource,
    Cadvisor,
    Probes,
}

impl Usage {
    /// In Prometheus' text format.
    pub async fn metrics(self: &Arc<Self>, page: Page) -> Result<String, Error> {
        let text = match page {
            Page::Node => {
                let all = ContainerFilter::default();
                let containers = ask("its containers", self.runtime.list_containers(&all));
                let (containers, volumes) = tokio::join!(containers, self.external_volumes());
                self.in_turn(&self.turns.node, move |usage| node::page(usage, containers.as_deref(), &volumes)).await
            }
            Page::Resource => self.in_turn(&self.turns.resource, resource::page).await,
            Page::Cadvisor => self.in_turn(&self.turns.cadvisor, cadvisor::page).await,
            Page::Probes => self.in_turn(&self.turns.probes, |usage| probes::page(usage.pods.list())).await,
        };
        text.map(Text::finish)
    }
}
