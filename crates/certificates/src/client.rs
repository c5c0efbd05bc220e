//! What the node calls the API with, and how it gets a certificate when it has none or its own is due.

use std::path::PathBuf;
use std::time::Duration;

use minke_client::{Access, Client, Kubeconfig};
use minke_readiness::wall_clock;
use minke_throttle::Rate;
use tokio::sync::watch;

use crate::held::Held;
use crate::pace::Pace;
use crate::request::{Failure, Role, Subject};
use crate::store::{self, Store};
use crate::{date, now};

/// How often the files are read while only a person can help.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub struct ClientConfig {
    pub node_name: String,
    pub kubeconfig: PathBuf,
    /// It need not exist.
    pub bootstrap_kubeconfig: Option<PathBuf>,
    pub directory: PathBuf,
    pub rotates: bool,
    pub user_agent: String,
}

pub struct ClientCertificate {
    config: ClientConfig,
    subject: Subject,
    store: Store,
    access: watch::Sender<Access>,
}

/// What the files say.
struct Survey {
    /// For the node's calls, or why there is nothing.
    own: Access,
    /// The certificate of `own`, which may have expired. A user with a token or a plugin has none.
    held: Option<Held>,
    /// Whether that is the one in the store.
    is_stored: bool,
    /// Whether the kubeconfig could be read, if not its user's files.
    has_kubeconfig: bool,
    bootstrap: Option<Kubeconfig>,
    /// Why there is none of that, though one was named.
    bootstrap_fault: Option<String>,
}

impl Survey {
    fn current(&self) -> Option<&Held> {
        self.held.as_ref().filter(|held| held.is_current())
    }

    /// `own`, unless it has expired.
    fn usable(&self) -> Option<&Kubeconfig> {
        self.own.as_ref().ok().filter(|_| self.held.as_ref().is_none_or(Held::is_current))
    }
}

impl ClientCertificate {
    /// It writes nothing, and calls nobody. It fails if the files name no server, or if the kubeconfig is wrong and
    /// nothing could mend it.
    pub fn open(config: ClientConfig) -> Result<Self, String> {
        let subject = Subject::of_node(Role::Client, &config.node_name, [].into());
        let store = Store::new(&config.directory, Role::Client);
        let this = Self { config, subject, store, access: watch::Sender::new(Err(String::new())) };
        let survey = this.survey();
        match (&survey.own, &survey.bootstrap_fault) {
            (Err(cause), _) if this.config.bootstrap_kubeconfig.is_none() => return Err(cause.clone()),
            (Err(cause), Some(second)) if !survey.has_kubeconfig => {
                return Err(format!("{cause}\n{second}\nthe node needs one of these two; `kubeadm join` writes them"));
            }
            _ => this.publish(&survey),
        }
        Ok(this)
    }

    /// Its calls wait a little, and then fail, while the node has no certificate.
    pub fn client(&self, rate: Rate) -> Client {
        Client::following(self.access.subscribe(), &self.config.user_agent, rate)
    }

    /// It never returns.
    pub async fn keep(&self) {
        let mut pace = Pace::new(Role::Client);
        loop {
            let survey = self.survey();
            self.publish(&survey);
            self.turn(&survey, &mut pace).await;
        }
    }

    fn survey(&self) -> Survey {
        let config = &self.config;
        let usable = |path| Kubeconfig::read(path).and_then(|it| it.certificate().map(|_| it));
        let bootstrap = config.bootstrap_kubeconfig.as_deref().map(usable);
        let bootstrap_fault = bootstrap.as_ref().and_then(|it| it.as_ref().err()).map(ToString::to_string);
        let bootstrap = bootstrap.and_then(Result::ok);
        let given = Kubeconfig::read(&config.kubeconfig);
        let (has_kubeconfig, server) = (given.is_ok(), given.as_ref().ok().or(bootstrap.as_ref()).cloned());
        let (mut own, mut held) = match given.and_then(|given| Ok((given.certificate()?, given))) {
            Ok((pem, given)) => (Ok(given), pem.and_then(|pem| Held::parse(pem).ok())),
            Err(error) => (Err(error.to_string()), None),
        };
        let may_use_store = config.rotates || config.bootstrap_kubeconfig.is_some() && own.is_err();
        let stored = may_use_store.then(|| self.store.current()).flatten();
        let stored = stored.filter(|stored| own.is_err() || self.prevails(stored, held.as_ref())).zip(server);
        let is_stored = stored.is_some();
        if let Some((stored, server)) = stored {
            (own, held) = (Ok(server.certified_by(&self.store.link())), Some(stored));
        }
        Survey { own, held, is_stored, has_kubeconfig, bootstrap, bootstrap_fault }
    }

    /// A kubeconfig with a certificate in it is left behind by the first rotation. But somebody may have put a newer
    /// one there since. Signers date certificates back by different amounts, so one that was taken up once is not new.
    fn prevails(&self, stored: &Held, given: Option<&Held>) -> bool {
        match given.map(|given| (given, given.is_current())) {
            Some((given, true)) => {
                stored.is_current() && (stored.start >= given.start || self.store.has_ever_had(given))
            }
            Some((_, false)) => true,
            None => stored.is_current(),
        }
    }

    fn publish(&self, survey: &Survey) {
        let access = match (survey.usable(), &survey.bootstrap) {
            (None, Some(_)) => Err("the node is waiting for its client certificate".into()),
            // Files that have gone do not stop what still works.
            (None, None) if survey.own.is_err() && self.access.borrow().is_ok() => return,
            // With nothing better to come, even an expired certificate is shown: this machine's clock may be wrong.
            _ => survey.own.clone(),
        };
        // One that is in use has what its plugin gave, and the last good version of its files.
        if *self.access.borrow() != access {
            drop(self.access.send_replace(access));
        }
    }

    /// Does the one thing that the files call for, or waits until they will.
    async fn turn(&self, survey: &Survey, pace: &mut Pace) {
        let rotates = self.config.rotates;
        match survey.current() {
            Some(held) if rotates && !survey.is_stored => {
                if let Err(cause) = self.adopt(held).await {
                    pace.failed(Failure::Other(cause)).await;
                }
                return;
            }
            Some(held) if survey.has_kubeconfig => {
                let is_wanting = self.store.has_pending_key() || !held.names(&self.subject);
                let due = if rotates { pace.due(held, is_wanting).min(held.end) } else { held.end };
                if now() < due {
                    return wall_clock::until(due).await;
                }
            }
            None if survey.bootstrap.is_none() && survey.usable().is_none() => {
                pace.tell(&self.how_to_recover(survey));
                return tokio::time::sleep(LOOK_AGAIN).await;
            }
            None if survey.bootstrap.is_none() && !rotates => return std::future::pending().await,
            _ => {}
        }
        let expiry = async {
            match survey.current() {
                Some(held) => wall_clock::until(held.end).await,
                None => std::future::pending().await,
            }
        };
        let renewal = async {
            match self.renew(survey).await {
                Ok(held) => pace.succeeded(held),
                Err(failure) => pace.failed(failure).await,
            }
        };
        tokio::select! {
            () = renewal => {}
            () = expiry => {}
        }
    }

    /// kubeadm looks for the stored certificate just once, as soon as the API is up, to point the kubeconfig at it.
    /// So this one stands in until the cluster has issued one, which the pending key asks for.
    async fn adopt(&self, held: &Held) -> Result<(), String> {
        self.store.pending_key().await?;
        self.store.put(held).await
    }

    /// As the node itself if the server lets it, and else with the bootstrap credentials.
    async fn renew(&self, survey: &Survey) -> Result<Held, Failure> {
        let is_refusal =
            |failure: &Failure| matches!(failure, Failure::Call(it) if matches!(it.code(), Some(401 | 403)));
        let own = survey.usable().filter(|_| survey.held.is_some() || survey.bootstrap.is_none());
        if let Some(own) = own {
            match self.renew_as(own, !survey.has_kubeconfig).await {
                Err(failure) if is_refusal(&failure) && survey.bootstrap.is_some() => {}
                Err(Failure::Call(error)) if error.code() == Some(401) => {
                    return Err(Failure::Other(format!("{error}. {}", self.remedy())));
                }
                outcome => return outcome,
            }
        }
        let Some((bootstrap, path)) = survey.bootstrap.as_ref().zip(self.config.bootstrap_kubeconfig.as_ref()) else {
            return Err(Failure::Other(self.how_to_recover(survey)));
        };
        self.renew_as(bootstrap, true).await.map_err(|failure| match failure {
            Failure::Call(error) if error.code() == Some(401) => Failure::Other(format!(
                "the API server refuses the credentials in {path} as Unauthorized: the bootstrap token has expired or \
                 was deleted. To recover, run `kubeadm token create` on a control-plane node and put the new token in \
                 {path}, which is read again with no restart; or run `kubeadm join` again with it",
                path = path.display(),
            )),
            other => other,
        })
    }

    async fn renew_as(&self, user: &Kubeconfig, writes_kubeconfig: bool) -> Result<Held, Failure> {
        let client = Client::of(user.clone(), &self.config.user_agent, Rate::UNLIMITED);
        let held = self.subject.request(&client, &self.store).await?;
        self.store.put(&held).await.map_err(Failure::Other)?;
        if writes_kubeconfig {
            let text = user.text_certified_by(&self.store.link());
            store::write(&self.config.kubeconfig, text).await.map_err(Failure::Other)?;
        }
        drop(self.access.send_replace(Ok(user.certified_by(&self.store.link()))));
        self.store.drop_pending_key();
        Ok(held)
    }

    fn how_to_recover(&self, survey: &Survey) -> String {
        let trouble = match (&survey.own, &survey.held) {
            (Err(cause), _) => format!("the node has no client certificate: {cause}"),
            (_, held) => {
                let file = if survey.is_stored { self.store.link() } else { self.config.kubeconfig.clone() };
                let end = date(held.as_ref().map_or(0, |held| held.end));
                format!("the node's client certificate, of {}, expired at {end}", file.display())
            }
        };
        let no_bootstrap = survey.bootstrap_fault.as_ref().map(|fault| format!(", and it cannot bootstrap: {fault}"));
        let trouble = trouble + &no_bootstrap.unwrap_or_default();
        format!("{trouble}. Pods go on running, but the node cannot use the API. {}", self.remedy())
    }

    fn remedy(&self) -> String {
        let bootstrap = match &self.config.bootstrap_kubeconfig {
            Some(path) => {
                format!("put a kubeconfig with a new bootstrap token (`kubeadm token create`) in {}", path.display())
            }
            None => {
                "restart the node with a --bootstrap-kubeconfig that has a new token (`kubeadm token create`)".into()
            }
        };
        format!(
            "To recover, run `kubeadm kubeconfig user --org system:nodes --client-name {}` on a control-plane node and \
             put its output in {}; or {bootstrap}",
            self.subject.user,
            self.config.kubeconfig.display(),
        )
    }
}
