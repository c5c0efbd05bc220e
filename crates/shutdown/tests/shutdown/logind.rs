//! What is heard from logind, over a private bus.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use minke_shutdown::{Delay, News, Source};
use minke_testbed::{Bus, Logind, LogindState, patience, wait_until};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::timeout;

const WANTED: Duration = Duration::from_millis(39_500);
const AMPLE: Duration = Duration::from_secs(300);
const STOCK: Duration = Duration::from_secs(5);

struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn socket(&self) -> PathBuf {
        self.0.path().join("bus")
    }

    fn drop_in(&self) -> PathBuf {
        self.0.path().join("logind.conf.d/zz-minke.conf")
    }

    fn bus(&self) -> Bus {
        Bus::start(&self.socket())
    }

    fn logind(&self, longest_delay: Duration) -> Logind {
        Logind::start(
            &self.socket(),
            LogindState { longest_delay, drop_in: Some(self.drop_in()), ..Default::default() },
        )
    }

    fn listen(&self) -> Listener {
        let threads = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let source = minke_shutdown::Logind { bus: Bus::address(&self.socket()), drop_in: self.drop_in() };
        let (sender, news) = mpsc::channel(1);
        threads.spawn(source.follow(WANTED, sender));
        Listener { news, threads }
    }
}

struct Listener {
    news: mpsc::Receiver<News>,
    threads: Runtime,
}

impl Listener {
    fn next(&mut self) -> News {
        self.threads.block_on(async { timeout(patience(), self.news.recv()).await }).unwrap().unwrap()
    }

    /// The next that is not trouble.
    fn word(&mut self) -> News {
        let deadline = std::time::Instant::now() + patience();
        loop {
            match self.next() {
                News::Trouble(cause) => assert!(std::time::Instant::now() < deadline, "{cause}"),
                other => return other,
            }
        }
    }

    /// Hears that the machine is running, and takes the delay that follows.
    fn delay(&mut self) -> Delay {
        match (self.word(), self.next()) {
            (News::Running, News::Delay(delay)) => delay,
            other => panic!("{other:?}"),
        }
    }

    fn until_trouble(&mut self, text: &str) {
        let deadline = std::time::Instant::now() + patience();
        loop {
            match self.next() {
                News::Trouble(cause) if cause.contains(text) => return,
                News::Trouble(cause) => assert!(std::time::Instant::now() < deadline, "{cause}"),
                other => panic!("{other:?}"),
            }
        }
    }
}

#[test]
fn the_lock_lasts_until_the_delay_is_dropped_and_a_cancellation_brings_another() {
    let machine = Machine::new();
    let (_bus, logind, mut listener) = (machine.bus(), machine.logind(AMPLE), machine.listen());
    let delay = listener.delay();
    assert_eq!((delay.longest, &delay.obstacle, machine.drop_in().exists()), (AMPLE, &None, false));

    logind.prepare_for_shutdown(true);
    assert!(matches!(listener.next(), News::ShuttingDown));
    assert_eq!(logind.locks(), [true]);
    drop(delay);
    wait_until("the lock's release", || logind.locks() == [false]);

    logind.prepare_for_shutdown(false);
    let _delay = listener.delay();
    assert_eq!(logind.locks(), [false, true]);
}

#[test]
fn a_cancellation_that_is_not_announced_is_noticed() {
    let machine = Machine::new();
    let (_bus, logind, mut listener) = (machine.bus(), machine.logind(AMPLE), machine.listen());
    listener.delay();
    let before = logind.state().times_asked;
    logind.prepare_for_shutdown(true);
    assert!(matches!(listener.next(), News::ShuttingDown));
    wait_until("logind to be asked", || logind.state().times_asked > before);
    logind.state().is_preparing = false;
    listener.delay();
}

#[test]
fn a_shutdown_that_began_earlier_is_the_first_news() {
    let machine = Machine::new();
    let (_bus, logind) = (machine.bus(), machine.logind(AMPLE));
    logind.prepare_for_shutdown(true);
    let mut listener = machine.listen();
    assert!(matches!(listener.next(), News::ShuttingDown));
    logind.prepare_for_shutdown(false);
    listener.delay();
}

#[test]
fn only_logind_can_announce_a_shutdown() {
    let machine = Machine::new();
    let (_bus, logind, mut listener) = (machine.bus(), machine.logind(AMPLE), machine.listen());
    listener.delay();
    logind.announce_as_a_stranger(&machine.socket());
    logind.prepare_for_shutdown(false);
    assert!(matches!(listener.next(), News::Running));
}

#[test]
fn a_bus_and_a_logind_that_come_late_or_go_away_are_found_again() {
    let machine = Machine::new();
    let mut listener = machine.listen();
    listener.until_trouble("connecting to the system bus");
    let bus = machine.bus();
    listener.until_trouble("asking logind");
    let logind = machine.logind(AMPLE);
    listener.delay();

    drop(logind);
    listener.until_trouble("it has left the bus");
    let logind = machine.logind(AMPLE);
    let _delay = listener.delay();

    drop(bus);
    listener.until_trouble("the system bus has gone");
    assert_eq!(logind.locks(), [true]);
    let _bus = machine.bus();
    let _logind = Logind::start(&machine.socket(), LogindState { is_preparing: true, ..Default::default() });
    assert!(matches!(listener.word(), News::ShuttingDown));
}

#[test]
fn too_low_a_limit_is_raised() {
    let machine = Machine::new();
    let (_bus, _logind, mut listener) = (machine.bus(), machine.logind(STOCK), machine.listen());
    let delay = listener.delay();
    assert_eq!((delay.longest, delay.obstacle), (Duration::from_secs(40), None));
}

#[test]
fn a_limit_that_cannot_be_raised_is_explained_and_the_lock_is_held_all_the_same() {
    let machine = Machine::new();
    let (_bus, logind) = (machine.bus(), machine.logind(STOCK));
    let check = |cause: &str| {
        let delay = machine.listen().delay();
        assert!(delay.obstacle.as_ref().is_some_and(|it| it.contains(cause)), "{delay:?}");
        assert_eq!((delay.longest, logind.locks().pop()), (STOCK, Some(true)));
    };
    let directory = machine.drop_in().parent().unwrap().to_owned();
    fs::write(&directory, "a file, where a directory should be").unwrap();
    check("zz-minke.conf cannot be written");
    fs::remove_file(&directory).unwrap();
    logind.state().drop_in = None;
    check("zz-minke.conf has had no effect");
}
