//! A small HTTP server on loopback, for what a real registry will not do on demand.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use minke_testbed::Image;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) target: String,
    headers: HashMap<String, String>,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(crate) fn is_for_layer(&self, image: &Image, layer: usize) -> bool {
        self.target.ends_with(&image.layers().nth(layer).unwrap().digest())
    }
}

pub(crate) struct Reply {
    status: u16,
    headers: String,
    pub(crate) body: Vec<u8>,
    ending: Ending,
}

pub(crate) enum Ending {
    Whole,
    /// Closes the connection after this many bytes of the body.
    Cut(usize),
    /// Goes silent after this many, until the client hangs up.
    Stall(usize),
    /// Carries the rest of the connection to this address.
    Tunnel(String),
}

impl Reply {
    pub(crate) fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into(), ending: Ending::Whole }
    }

    /// What a registry that holds only `image`, under any name, would say.
    pub(crate) fn registry(image: &Image, request: &Request) -> Self {
        let config = image.config_blob();
        match image.layers().chain([&config]).find(|blob| request.target.ends_with(&blob.digest())) {
            Some(blob) => Self::new(200, blob.bytes.clone()),
            None if request.target.contains("/manifests/") => Self::new(200, image.manifest().bytes),
            None => Self::new(404, ""),
        }
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub(crate) fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

pub(crate) struct Mock {
    pub(crate) address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub(crate) fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let (requests, handler) = (mock.requests.clone(), Arc::new(handler));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, handler) = (requests.clone(), handler.clone());
                thread::spawn(move || {
                    let request = receive(&stream)?;
                    requests.lock().unwrap().push(request.clone());
                    send(stream, handler(&request)).ok()
                });
            }
        });
        mock
    }

    /// A registry that holds `image`, and whose reply for the layer with this number goes through `tamper`.
    pub(crate) fn tampering(
        image: &Image,
        layer: usize,
        tamper: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let image = image.clone();
        Self::start(move |request| {
            let reply = Reply::registry(&image, request);
            if request.is_for_layer(&image, layer) { tamper(request, reply) } else { reply }
        })
    }

    pub(crate) fn name(&self) -> String {
        format!("{}/app:1", self.address)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn fetches(&self, image: &Image, layer: usize) -> usize {
        self.requests().iter().filter(|request| request.is_for_layer(image, layer)).count()
    }
}

fn receive(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut start = head.first()?.split(' ').map(str::to_owned);
    let headers = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    Some(Request {
        method: start.next()?,
        target: start.next()?,
        headers,
        body: io::read_to_string(reader.take(length)).ok()?,
    })
}

fn send(mut stream: TcpStream, Reply { status, headers, body, ending }: Reply) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all(head.as_bytes())?;
    match ending {
        Ending::Whole => stream.write_all(&body),
        Ending::Cut(length) => stream.write_all(&body[..length]),
        Ending::Stall(length) => stream.write_all(&body[..length]).and_then(|()| stream.read(&mut [0]).map(drop)),
        Ending::Tunnel(address) => {
            let far = TcpStream::connect(address)?;
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &far, &mut &stream));
                io::copy(&mut &stream, &mut &far).and_then(|_| far.shutdown(std::net::Shutdown::Both))
            })
        }
    }
}
