//! The endpoints that one pull may use, in order. One that fails is not asked again.

use super::endpoint::Endpoint;
use super::{Mirror, Repository, hosts_file};
use crate::{Credentials, Error, Reference, Result};

#[derive(Clone, Copy)]
pub(crate) enum Task {
    /// Find the manifest.
    Resolve,
    /// Get what it lists.
    Fetch,
}

pub(crate) struct Sources<'a> {
    reference: &'a Reference,
    credentials: Option<Credentials>,
    remaining: Vec<(Endpoint, Option<Repository>)>,
    /// Of the endpoints that were given up.
    complaints: Vec<String>,
}

impl<'a> Sources<'a> {
    pub(crate) fn of(reference: &'a Reference, mirrors: &[Mirror], credentials: Option<Credentials>) -> Result<Self> {
        let mirrors = mirrors.iter().filter_map(|mirror| mirror.endpoint_for(reference.registry()));
        let remaining = mirrors.chain(hosts_file::endpoints(reference)?).map(|endpoint| (endpoint, None)).collect();
        Ok(Self { reference, credentials, remaining, complaints: Vec::new() })
    }

    pub(crate) async fn first(&mut self, task: Task) -> Result<&Repository> {
        let none = || Error::Registry("its hosts.toml has no host with the capability for this".into());
        loop {
            let at = self.position(task).ok_or_else(none)?;
            let (endpoint, connected) = &mut self.remaining[at];
            let repository = match connected.take() {
                Some(repository) => Ok(repository),
                None => Repository::connect(endpoint, self.reference, self.credentials.clone()).await,
            };
            match repository {
                Ok(repository) => return Ok(self.remaining[at].1.insert(repository)),
                Err(error) => self.give_up(task, error)?,
            }
        }
    }

    /// On the one that [`Self::first`] gave. If no other can help, the error comes back, with those before it.
    pub(crate) fn give_up(&mut self, task: Task, error: Error) -> Result<()> {
        let failed = self.position(task).map(|at| self.remaining.remove(at).0.host());
        let is_hopeless = matches!(error, Error::Store(_)) || self.position(task).is_none();
        let Some(host) = failed.filter(|_| !is_hopeless) else {
            return Err(error.reword(|last| [&[last.to_owned()], &self.complaints[..]].concat().join("; ")));
        };
        match error {
            Error::NotFound(_) => tracing::debug!("the mirror {host} lacks {}", self.reference),
            _ => tracing::warn!("cannot pull {} from the mirror {host}: {error}", self.reference),
        }
        self.complaints.push(format!("from the mirror {host}: {error}"));
        Ok(())
    }

    fn position(&self, task: Task) -> Option<usize> {
        let needs_trust = matches!(task, Task::Resolve) && self.reference.tag().is_some();
        self.remaining.iter().position(|(endpoint, _)| endpoint.resolves || !needs_trust)
    }
}
