//! Image credential providers: programs that are asked for an image's logins.

mod config;
mod exchange;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use minke_cri::AuthConfig;
use tokio::sync::OnceCell;

pub use self::config::TokenRules;
use self::config::{CacheType, Entry};
use self::exchange::{Login, Reach};
use crate::scope::Repository;

/// The longest that an answer is kept, whatever it says.
const MAX_CACHE_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// By scope.
type Logins = Arc<BTreeMap<String, Login>>;
type Asking = OnceCell<Result<Logins, String>>;

pub struct Provider {
    entry: Entry,
    program: PathBuf,
    memory: Mutex<Memory>,
}

/// The service account of the pod that pulls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub uid: String,
    pub annotations: BTreeMap<String, String>,
    /// The uid of the pod, to which the account's token is bound.
    pub pod: String,
}

/// What an answer holds for: a repository, a registry or, if empty, anything; and whose it is.
type Key = (String, Option<Account>);

#[derive(Default)]
struct Memory {
    /// With when each expires.
    answers: HashMap<Key, (Logins, Instant)>,
    /// Pulls that come meanwhile share the run.
    runs: HashMap<Key, Weak<Asking>>,
}

impl Provider {
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn serves(&self, image: &str) -> bool {
        let repository = Repository::of(image);
        self.entry.match_images.iter().any(|scope| repository.is_within(scope))
    }

    /// If it is to be given tokens of pods' service accounts.
    pub fn token_rules(&self) -> Option<&TokenRules> {
        self.entry.token_attributes.as_ref()
    }

    /// The logins for `image`, the narrowest first. No error quotes what the program has written.
    ///
    /// `token` gives one of `account`'s, and how long that lasts. It is awaited only if the program has to be run.
    pub async fn logins(
        &self,
        image: &str,
        account: Option<Account>,
        token: impl Future<Output = Result<(String, Duration), String>>,
    ) -> Result<Vec<AuthConfig>, String> {
        let repository = Repository::of(image);
        let account = self.token_rules().zip(account).map(|(rules, account)| rules.narrow(account)).transpose()?;
        let asking = self.recall_or_join(&repository, &account);
        let logins = asking.get_or_init(|| self.ask(&repository, account, token)).await.clone()?;
        Ok(repository.select(logins.iter()).into_iter().map(Login::to_auth).collect())
    }

    fn recall_or_join(&self, repository: &Repository, account: &Option<Account>) -> Arc<Asking> {
        let (mut memory, now) = (self.memory(), Instant::now());
        memory.answers.retain(|_, (_, expiry)| *expiry > now);
        let keys = [Reach::Image, Reach::Registry, Reach::Global].map(|reach| key(reach, repository, account));
        if let Some((logins, _)) = keys.iter().find_map(|key| memory.answers.get(key)) {
            return Arc::new(Asking::new_with(Some(Ok(logins.clone()))));
        }
        memory.runs.retain(|_, run| run.strong_count() > 0);
        let [narrowest, ..] = keys;
        let run = memory.runs.entry(narrowest).or_default();
        run.upgrade().unwrap_or_else(|| {
            let asking = Arc::default();
            *run = Arc::downgrade(&asking);
            asking
        })
    }

    async fn ask(
        &self,
        repository: &Repository,
        account: Option<Account>,
        token: impl Future<Output = Result<(String, Duration), String>>,
    ) -> Result<Logins, String> {
        let (token, token_life) = if account.is_some() { Some(token.await?) } else { None }.unzip();
        let annotations = account.as_ref().map(|account| &account.annotations);
        let answer = exchange::run(self, &repository.name(), token.as_deref().zip(annotations)).await?;
        let is_per_token = self.token_rules().is_some_and(|rules| rules.cache_type == CacheType::Token);
        if !is_per_token && answer.auth.values().any(|login| Some(&login.password) == token.as_ref()) {
            return Err("it gives the pod's token as a password, which needs cacheType Token".into());
        }
        let longest =
            token_life.filter(|_| is_per_token).map_or(MAX_CACHE_DURATION, |life| life.min(MAX_CACHE_DURATION) / 5 * 4);
        let duration = answer.cache_duration.unwrap_or(self.entry.default_cache_duration).0.min(longest);
        let logins = Arc::new(answer.auth);
        if !duration.is_zero() {
            let key = key(answer.reach, repository, &account);
            self.memory().answers.insert(key, (logins.clone(), Instant::now() + duration));
        }
        Ok(logins)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(reach: Reach, repository: &Repository, account: &Option<Account>) -> Key {
    let images = match reach {
        Reach::Image => repository.name(),
        Reach::Registry => repository.registry.clone(),
        Reach::Global => String::new(),
    };
    (images, account.clone())
}

impl TokenRules {
    /// Leaves of an account only what the provider's answer may depend on.
    fn narrow(&self, mut account: Account) -> Result<Account, String> {
        let (required, optional) = (&self.required_annotations, &self.optional_annotations);
        if let Some(key) = required.iter().find(|key| !account.annotations.contains_key(*key)) {
            return Err(format!("it needs the annotation {key} on the pod's service account"));
        }
        account.annotations.retain(|key, _| required.contains(key) || optional.contains(key));
        if self.cache_type == CacheType::ServiceAccount {
            account.pod.clear();
        }
        Ok(account)
    }
}

/// Its arguments and its environment may hold secrets.
impl std::fmt::Debug for Provider {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.program.fmt(out)
    }
}
