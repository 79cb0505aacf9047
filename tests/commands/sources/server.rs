//! An HTTP server on loopback that answers as a test tells it to, and remembers what it was asked.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub body: Vec<u8>,
    headers: HashMap<String, String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

#[derive(Clone, Default)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    ending: Ending,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    #[default]
    Whole,
    /// Half of the body, then the connection closes.
    CutOff,
    /// Half of the body, then nothing until the client gives up.
    Stalled,
    /// Nothing at all until the client gives up.
    Silent,
    /// The connection closes with nothing sent.
    Dropped,
    /// The connection is joined to this address, as a proxy does.
    Tunnel(SocketAddr),
}

impl Reply {
    pub fn status(status: u16) -> Reply {
        Reply {
            status,
            ..Reply::default()
        }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Reply {
        Reply {
            body: body.into(),
            ..Reply::status(200)
        }
    }

    /// The file below `root` that a request names.
    pub fn file(root: PathBuf, request: &Request) -> Reply {
        let path = request
            .path
            .split('?')
            .next()
            .unwrap()
            .trim_start_matches('/');
        std::fs::read(root.join(path)).map_or(Reply::status(404), Reply::ok)
    }

    pub fn with(self, name: &str, value: &str) -> Reply {
        Reply {
            headers: format!("{}{name}: {value}\r\n", self.headers),
            ..self
        }
    }

    pub fn ending(self, ending: Ending) -> Reply {
        Reply { ending, ..self }
    }
}

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

struct State {
    handler: Mutex<Handler>,
    log: Mutex<Vec<(Request, u16)>>,
    is_stopped: AtomicBool,
    tls: Option<Arc<ServerConfig>>,
}

pub struct Server {
    pub address: SocketAddr,
    state: Arc<State>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
        Server::listen(Arc::new(handler), None)
    }

    /// Serves HTTPS with a new self-signed certificate for `name`, which is returned as PEM.
    #[cfg(target_os = "linux")]
    pub fn secure(
        name: &str,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> (Server, String) {
        let parameters = rcgen::CertificateParams::new([name.to_owned()]).unwrap();
        Server::signed(&parameters, handler)
    }

    /// Like [`Server::secure`], with a certificate of any sort.
    #[cfg(target_os = "linux")]
    pub fn signed(
        parameters: &rcgen::CertificateParams,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> (Server, String) {
        let signing_key = rcgen::KeyPair::generate().unwrap();
        let cert = parameters.self_signed(&signing_key).unwrap();
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(signing_key.serialize_der().into());
        #[expect(
            deprecated,
            reason = "ring is the provider that the program is built with"
        )]
        let tls =
            ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let tls = tls.with_single_cert(vec![cert.der().clone()], key);
        (
            Server::listen(Arc::new(handler), Some(Arc::new(tls.unwrap()))),
            cert.pem(),
        )
    }

    fn listen(handler: Handler, tls: Option<Arc<ServerConfig>>) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State {
            handler: Mutex::new(handler),
            log: Mutex::default(),
            is_stopped: false.into(),
            tls,
        };
        let server = Server {
            address: listener.local_addr().unwrap(),
            state: Arc::new(state),
        };
        let state = Arc::clone(&server.state);
        thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.is_stopped.load(SeqCst))
            {
                let state = Arc::clone(&state);
                thread::spawn(move || match &state.tls {
                    Some(tls) => serve(
                        StreamOwned::new(ServerConnection::new(Arc::clone(tls)).unwrap(), &stream),
                        &stream,
                        &state,
                    ),
                    None => serve(&stream, &stream, &state),
                });
            }
        });
        server
    }

    /// Gives one reply to every request.
    pub fn of(reply: Reply) -> Server {
        Server::start(move |_| reply.clone())
    }

    pub fn of_folder(root: PathBuf) -> Server {
        Server::start(move |request| Reply::file(root.clone(), request))
    }

    pub fn answer(&self, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.state.handler.lock().unwrap() = Arc::new(handler);
    }

    pub fn always(&self, reply: Reply) {
        self.answer(move |_| reply.clone());
    }

    pub fn url(&self, path: &str) -> String {
        format!(
            "http{}://{}/{path}",
            if self.state.tls.is_some() { "s" } else { "" },
            self.address
        )
    }

    /// The requests since this or `statuses` was last called.
    pub fn requests(&self) -> Vec<Request> {
        self.state
            .log
            .lock()
            .unwrap()
            .drain(..)
            .map(|(request, _)| request)
            .collect()
    }

    /// The statuses sent since this or `requests` was last called.
    pub fn statuses(&self) -> Vec<u16> {
        self.state
            .log
            .lock()
            .unwrap()
            .drain(..)
            .map(|(_, status)| status)
            .collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: impl Read + Write, mut socket: &TcpStream, state: &State) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut words = head
        .iter()
        .take(1)
        .flat_map(|line| line.split(' '))
        .map(str::to_owned);
    let (Some(method), Some(path)) = (words.next(), words.next()) else {
        return Ok(());
    };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers = headers
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut request = Request {
        method,
        path,
        body: Vec::new(),
        headers,
    };
    let length = request
        .header("content-length")
        .map_or(0, |length| length.parse().unwrap());
    (&mut reader).take(length).read_to_end(&mut request.body)?;
    let handler = Arc::clone(&state.handler.lock().unwrap());
    let Reply {
        status,
        headers,
        body,
        ending,
    } = handler(&request);
    state.log.lock().unwrap().push((request, status));

    let head = format!(
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n{headers}\r\n",
        body.len()
    );
    let stream = reader.get_mut();
    match ending {
        Ending::Whole => stream.write_all(&[head.as_bytes(), &body].concat())?,
        Ending::CutOff | Ending::Stalled => {
            stream.write_all(&[head.as_bytes(), &body[..body.len() / 2]].concat())?
        }
        Ending::Silent | Ending::Dropped => {}
        Ending::Tunnel(address) => {
            let mut upstream = TcpStream::connect(address)?;
            let (mut incoming, mut onward) = (socket.try_clone()?, upstream.try_clone()?);
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            thread::spawn(move || io::copy(&mut incoming, &mut onward));
            io::copy(&mut upstream, &mut socket)?;
            return socket.shutdown(std::net::Shutdown::Both);
        }
    }
    if matches!(ending, Ending::Stalled | Ending::Silent) {
        io::copy(&mut reader, &mut io::sink())?;
    }
    Ok(())
}
