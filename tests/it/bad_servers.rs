//! nREPL servers that misbehave get a clear error in bounded time, and harm no other session.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};

use clj_mcp::nrepl::Message;
use clj_mcp::nrepl::bencode::Decoder;
use proptest::prelude::*;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::support::fake_nrepl::*;
use crate::support::*;

fn is_eval(request: &Message) -> bool {
    request.text("op") == Some("eval")
}

#[test]
fn an_answer_split_inside_a_character_is_whole() {
    let port = fake_nrepl(|request, stream| {
        let reply =
            done(reply_to(request).with("out", "\u{1b}[32mgrün\u{1b}[0m\n").with_some("value", request.text("code")));
        is_eval(request) && encoded(&reply).iter().all(|byte| stream.write_all(&[*byte]).is_ok())
    });
    let text = World::new().client().ok("clojure_eval", json!({"code": "\"雪☃\"", "port": port}));
    assert_masked(
        text.replace('\u{1b}', "<escape>"),
        expect![[r#"
            ;; REPL localhost:<port>.
            <escape>[32mgrün<escape>[0m
            => "雪☃""#]],
    );
}

#[test]
fn untidy_traffic_loses_no_output() {
    let port = fake_nrepl(|request, stream| {
        match (request.text("op"), request.text("code")) {
            (Some("clone"), _) => {
                send(stream, &reply_to(request).with("out", "before the clone\n").with("session", "wrong"))
            }
            (_, Some(":never-done")) => send(stream, &reply_to(request).with("ex", "class Unfinished")),
            (_, Some(_)) => {
                assert_eq!(request.text("session"), Some("fake-session"));
                send(stream, &Message::Map(Vec::new()).with("out", "with no id\n"));
            }
            _ => {}
        }
        request.text("code") == Some(":never-done")
    });
    let world = World::new();
    let mut client = world.client_with(&[":port", &port.to_string()]);
    assert_eq!(client.eval(":fine"), ":fine");
    assert_masked(
        client.ok("repl_output", json!({})),
        expect![[r#"
            [Output of no evaluation]
            before the clone
            with no id"#]],
    );
    let text = client.err("clojure_eval", json!({"code": ":never-done", "timeout_ms": 1000}));
    assert_masked(
        &text,
        expect![[r#"
            Eval timed out after 1000ms. The code may still be running: this REPL could not stop it. Restarting the REPL does.
            class Unfinished"#]],
    );
    assert_eq!(client.eval(":again"), ":again");
}

/// A listener on one loopback, and a socket that holds the same port on the other, so that nobody else answers there.
fn listener_alone_on(own: IpAddr, other: IpAddr) -> (TcpListener, TcpSocket) {
    let attempt = |_| {
        let listener = TcpListener::bind((own, 0)).expect("this test needs both 127.0.0.1 and ::1");
        let holder = if other.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }.ok()?;
        holder.bind((other, listener.local_addr().unwrap().port()).into()).ok()?;
        Some((listener, holder))
    };
    (0..100).find_map(attempt).expect("this test needs a port that is free on both 127.0.0.1 and ::1")
}

#[test]
fn localhost_means_both_loopbacks() {
    let (ipv4, ipv6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
    for (own, other) in [(ipv4, ipv6), (ipv6, ipv4)] {
        let (listener, _holder) = listener_alone_on(own, other);
        let port = fake_nrepl_on(listener, |_, _| false);
        assert_masked(
            World::new().client().ok("clojure_eval", json!({"code": "1", "port": port})),
            expect![[r#"
                ;; REPL localhost:<port>.
                => 1"#]],
        );
    }
}

#[test]
fn a_port_that_is_no_nrepl_gets_a_clear_error() {
    let world = World::new();
    let mut client = world.client();
    let good = fake_nrepl(|_, _| false);
    let answering = |bytes: &'static [u8], on_eval_only: bool| {
        fake_nrepl(move |request, stream| (is_eval(request) || !on_eval_only) && stream.write_all(bytes).is_ok())
    };
    let mut failure = |port: u16| {
        let failure = client.err("clojure_eval", json!({"code": "1", "port": port}));
        let next = client.ok("clojure_eval", json!({"code": "1", "port": good}));
        assert!(next.ends_with("=> 1"), "{next}");
        failure
    };
    assert_masked(
        failure(answering(b"HTTP/1.1 400 Bad Request\r\n\r\n", false)),
        expect![[r#"
            Failed to connect to nREPL server on port <port>: what listens there is no working nREPL server: it sent "HTTP/1.1 400 Bad Request", which is not bencode. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
    assert_masked(
        failure(answering(b"d5:value999999999999:", true)),
        expect![[r#"
            The evaluation was cut off (a message is over the limit of 32 MiB), and was not sent again. Check what took effect before you repeat it.
            ;; REPL localhost:<port>."#]],
    );
    assert_masked(
        failure(answering(&[b'd'; 1000], true)),
        expect![[r#"
            The evaluation was cut off (a message nests more than 64 deep), and was not sent again. Check what took effect before you repeat it.
            ;; REPL localhost:<port>."#]],
    );
    assert_masked(
        failure(answering(b"di1ei2ee", true)),
        expect![[r#"
            The evaluation was cut off (it sent a map that is not bencode), and was not sent again. Check what took effect before you repeat it.
            ;; REPL localhost:<port>."#]],
    );
    let silent = fake_nrepl(|_, _| true);
    let text = client.err("clojure_eval", json!({"code": "1", "port": silent, "timeout_ms": 200}));
    assert_has(&text, &[&format!("port {silent}:")]);
    assert_masked(
        &text,
        expect![[r#"
            Failed to connect to nREPL server on port <port>: it has not answered yet. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
}

#[test]
fn a_failed_set_up_does_not_block_evaluation() {
    let port = fake_nrepl(|request, stream| {
        let versions = Message::Map(Vec::new()).with("clojure", "1.12.0");
        match request.text("op") {
            Some("describe") => send(stream, &done(reply_to(request).with("versions", versions))),
            Some("eval") if request.text("session").is_none() => {
                send(stream, &done(reply_to(request).with("ex", "no interop")))
            }
            _ => return false,
        }
        true
    });
    assert_masked(
        World::new().client().ok("clojure_eval", json!({"code": "1", "port": port})),
        expect![[r#"
            ;; REPL localhost:<port>.
            => 1"#]],
    );
}

#[test]
fn port_files_are_read_as_people_save_them() {
    let world = World::new();
    let mut client = world.client();
    let port = fake_nrepl(|_, _| false);
    world.write(".shadow-cljs/nrepl.port", port.to_string());
    assert_eq!(client.eval("1"), "1");
    world.write(".nrepl-port", format!("\u{feff} {port}\r\n"));
    assert_eq!(client.eval("2"), "2");
    world.write(".nrepl-port", "soon");
    assert_masked(
        client.err("clojure_eval", json!({"code": "3"})),
        expect!["<root>/project/.nrepl-port does not hold a port number"],
    );
}

fn value() -> impl Strategy<Value = Message> {
    let leaf = prop_oneof![any::<i64>().prop_map(Message::Int), any::<String>().prop_map(Message::Text)];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Message::List),
            prop::collection::vec((any::<String>(), inner), 0..4).prop_map(Message::Map),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn bencode_decodes_the_same_however_it_is_split(value in value(), size in 1..40usize) {
        let message = Message::op("x").with("value", value);
        let (mut decoder, mut decoded) = (Decoder::default(), Vec::new());
        for chunk in encoded(&message).repeat(2).chunks(size) {
            decoder.buffer().extend_from_slice(chunk);
            decoded.extend(std::iter::from_fn(|| decoder.next_message().unwrap()));
        }
        prop_assert_eq!(decoded, vec![message; 2]);
    }

    #[test]
    fn any_bytes_give_only_maps_or_an_error(noise in "[dlie0-9:a\\-]{0,60}") {
        let mut decoder = Decoder::default();
        decoder.buffer().extend_from_slice(noise.as_bytes());
        while let Ok(Some(message)) = decoder.next_message() {
            prop_assert!(matches!(message, Message::Map(_)));
        }
    }
}
