//! What a URL can stand for.

#[derive(Clone, Debug)]
pub enum Request {
    Exec {
        container: String,
        command: Vec<String>,
        wanted: Wanted,
    },
    Attach {
        container: String,
        wanted: Wanted,
    },
    /// `ports` are for a client of WebSocket channels. One that speaks SPDY names a port with each connection.
    PortForward {
        sandbox: String,
        ports: Vec<u16>,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    pub tty: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(&'static str),
    #[error("too many streams have been asked for and not opened; try again in a minute")]
    TooMany,
    #[error("cannot make a stream's URL: {0}")]
    Random(std::io::Error),
}

impl Request {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let fault = match self {
            Self::Exec { command, .. } if command.is_empty() => "there is no command",
            Self::Exec { wanted, .. } | Self::Attach { wanted, .. } => match wanted {
                Wanted { stdin: false, stdout: false, stderr: false, .. } => {
                    "one of stdin, stdout and stderr must be set"
                }
                Wanted { tty: true, stderr: true, .. } => {
                    "tty and stderr cannot both be set: a terminal has one output"
                }
                _ => return Ok(()),
            },
            Self::PortForward { ports, .. } if ports.contains(&0) => "port 0 cannot be forwarded",
            Self::PortForward { .. } => return Ok(()),
        };
        Err(Error::Invalid(fault))
    }

    /// The first part of its URL's path.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Exec { .. } => "exec",
            Self::Attach { .. } => "attach",
            Self::PortForward { .. } => "portforward",
        }
    }
}
