//! Evaluation, against a direct nREPL round trip to the same JVM.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use clj_mcp::nrepl::Message;
use clj_mcp::nrepl::bencode::Decoder;
use serde_json::json;

use crate::support::fake_nrepl::encoded;
use crate::support::runtimes::{Nrepl, recent_jar};
use crate::support::{Mcp, World};
use crate::table::{Bench, Routes};

/// Enough for the JVM to compile nREPL's own code.
const WARM_UP: usize = 15_000;

/// The least that a client can do. It acknowledges at once, so it too is spared the 40 ms TCP stall.
struct Direct<S> {
    stream: S,
    decoder: Decoder,
    session: Option<String>,
}

impl<S: Read + Write + AsFd> Direct<S> {
    fn new(stream: S) -> Self {
        let mut direct = Self { stream, decoder: Decoder::default(), session: None };
        direct.session = direct.ask(Message::op("clone")).text("new-session").map(String::from);
        (0..WARM_UP).for_each(|_| direct.eval("(+ 1 2)"));
        direct
    }

    fn eval(&mut self, code: &str) {
        self.ask(Message::op("eval").with("id", "1").with("code", code).with_some("session", self.session.as_deref()));
    }

    fn ask(&mut self, request: Message) -> Message {
        self.stream.write_all(&encoded(&request)).unwrap();
        let mut chunk = [0; 16 << 10];
        loop {
            let length = self.stream.read(&mut chunk).unwrap();
            assert!(length > 0);
            self.decoder.buffer().extend_from_slice(&chunk[..length]);
            if let Some(last) =
                std::iter::from_fn(|| self.decoder.next_message().unwrap()).find(|reply| reply.has_status("done"))
            {
                return last;
            }
            clj_mcp::os::platform::acknowledge_now(&self.stream);
        }
    }
}

fn rows(routes: &mut Routes<'_>, mut direct: Direct<impl Read + Write + AsFd>, kind: &str, works: &[(&str, &str)]) {
    (0..WARM_UP).for_each(|_| drop(routes.shim.eval("(+ 1 2)")));
    for (label, code) in works {
        let floor = &mut || direct.eval(code);
        routes.row(&format!("`clojure_eval` {label}, {kind}"), "clojure_eval", |_| json!({"code": code}), Some(floor));
    }
}

pub fn run(bench: &Bench) {
    let works = [
        ("`(+ 1 2)`", "(+ 1 2)"),
        ("a `defn` and a call", "(defn sq [x] (* x x)) (sq 7)"),
        ("a 110 kB value", "(vec (range 20000))"),
        ("1,000 printed lines", "(dotimes [n 1000] (println \"line\" n))"),
    ];
    let world = World::new().with_recent_jvm();
    let mut java = world.program(&world.env["JAVA_CMD"]);
    let server = Nrepl::start(java.arg("-cp").arg(recent_jar()).args(["clojure.main", "-m", "nrepl.cmdline"]));
    let mut routes = bench.routes(&world);
    let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream.set_nodelay(true).unwrap();
    rows(&mut routes, Direct::new(stream), "attached", &works);
    routes.row("`list_nrepl_ports`", "list_nrepl_ports", |_| json!({"explanation": "timing"}), None);
    drop(server);

    routes.peer = None;
    routes.shim.start_repl();
    let socket = world.state().join("repls").read_dir().unwrap().next().unwrap().unwrap().path().join("nrepl");
    rows(&mut routes, Direct::new(UnixStream::connect(socket).unwrap()), "managed", &works[..1]);
    routes.row("`clojure_repl` joins", "clojure_repl", |_| json!({"action": "start"}), None);
    routes.row("`runtime_status`", "runtime_status", |_| json!({}), None);
    routes.row("`repl_output`", "repl_output", |_| json!({}), None);
    let write =
        |run| json!({"op": "set_path", "path": ["plan", "step"], "value": {"done": run}, "explanation": "timing"});
    routes.row("`scratch_pad` write", "scratch_pad", write, None);
}
