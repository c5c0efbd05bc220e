//! The cluster that the machine is examined for, and the checks that `minke up` makes of that cluster's own files.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Error, Result};
use minke_doctor::{Finding, Plan, Port, Ranges, Step, Verdict};
use minke_network::{DEFAULT_RANGE, Home};
use minke_settings::Settings;

use crate::control_plane::{Charter, Reach, USUAL_SERVICE_RANGE};
use crate::layout::Layout;
use crate::machine::STATE_DIRECTORY;
use crate::up::tenancy::{self, Tenancy};
use crate::up::{self, control};
use crate::{down, node};

pub(super) struct Cluster {
    options: Box<up::Options>,
    layout: Layout,
    settings: Settings,
    running: Option<i32>,
}

impl Cluster {
    /// If the node's settings are wrong, it says so as `minke up` does, and gives the exit status.
    pub(super) fn find(options: Box<up::Options>, layout: Layout) -> Result<Self, ExitCode> {
        let running = control::running();
        let has_no_flags = std::env::args_os().count() == 2 && layout.is_default();
        if let (Some(_), true, Ok(Some(tenancy))) = (running, has_no_flags, Tenancy::read())
            && let Ok((options, settings)) = down::as_it_was_started(&tenancy)
        {
            return Ok(Self { options, layout: tenancy.layout(), settings, running });
        }
        let settings = *node::settings_of(up::load_settings(&options, &layout))?;
        Ok(Self { options, layout, settings, running })
    }

    pub(super) fn examine(&self, mut tell: impl FnMut(Step) -> ControlFlow<()>) -> ControlFlow<()> {
        tell(Step::Begun("cluster"))?;
        let charter = Charter::settle(&self.layout, &self.options.cluster);
        let plan = self.plan(charter.as_ref().ok());
        tell(Step::Found(charter.and_then(|_| self.state()).unwrap_or_else(|error| self.refusal(&error))))?;
        minke_doctor::examine(&plan, tell)
    }

    fn state(&self) -> Result<Finding> {
        let Self { layout, settings, .. } = self;
        let root = layout.root.display();
        if let Some(report) = self.running.map(|_| control::status()).transpose()?.flatten() {
            let running = format!("`minke up` is running, as process {}", report.pid);
            return Ok(match report.obstacle {
                _ if !Layout::at(report.data.clone()).is_same_as(layout) => Finding::failure(
                    format!("{running}, for {}, and a machine has room for one cluster", report.data.display()),
                    format!("run `minke down` before you start the one in {root}"),
                ),
                Some(obstacle) => Finding::warning(format!("{running}, but {obstacle}"), "see its log, if that lasts"),
                None => Finding::fine(format!("{running}, and is ready")),
            });
        }
        tenancy::refuse_pods_of_another(layout)?;
        layout.refuse_taken_names()?;
        layout.refuse_lost_store()?;
        node::refuse_machine(settings)?;
        Ok(Finding::fine(match layout.has_cluster() {
            true => format!("the one in {root} is not running"),
            false => format!("there is none yet in {root}"),
        }))
    }

    /// Its words are those of `minke up`, which say what to do.
    fn refusal(&self, error: &Error) -> Finding {
        match error.downcast_ref().map(io::Error::kind) {
            Some(ErrorKind::PermissionDenied) if !rustix::process::geteuid().is_root() => {
                Finding::needs_root(&format!("look at the one in {}", self.layout.root.display()))
            }
            _ => Finding::new(Verdict::Failure, format!("{error:#}")),
        }
    }

    fn plan(&self, charter: Option<&Charter>) -> Plan<'_> {
        let usual = Home { address: DEFAULT_RANGE.network(), services: USUAL_SERVICE_RANGE };
        let home = charter.map_or(usual, |it| Home { address: it.home_address(), services: it.service_range });
        Plan {
            settings: &self.settings,
            data: self.layout.root.clone(),
            images: self.layout.images(),
            containers: self.layout.containers(),
            state: STATE_DIRECTORY.into(),
            ranges: charter.map(|charter| Ranges {
                pods: charter.pod_range,
                services: charter.service_range,
                usual_for_services: USUAL_SERVICE_RANGE,
            }),
            ports: self.ports(home.address),
            home,
            absent_addresses: self.options.cluster.absent_addresses().collect(),
            running: self.running,
        }
    }

    fn ports(&self, home: Ipv4Addr) -> Vec<Port> {
        let (options, server) = (&self.options.cluster, &self.settings.server);
        let addresses = Reach { options, endpoint: home.into(), node_ip: home.into(), domain: None }.sockets();
        let api = Port { whose: "the API's", addresses, binds_ahead: true, flag: "--port" };
        let https = server.https.as_ref().map(|https| https.address);
        let also = https.zip(options.node_ip).map(|(https, ip)| SocketAddr::new(ip, https.port()));
        let of_node = [
            ("the node's", https, false, "`-- --port`"),
            ("at --node-ip, the node's", also, true, "`-- --port`"),
            ("the node's health", server.healthz, false, "`-- --healthz-port`"),
            ("the node's read-only", server.read_only, false, "`-- --read-only-port`"),
        ];
        let of_node = of_node.into_iter().filter_map(|(whose, address, binds_ahead, flag)| {
            Some(Port { whose, addresses: vec![address?], binds_ahead, flag })
        });
        [api].into_iter().chain(of_node).collect()
    }
}
