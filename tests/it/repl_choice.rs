//! Which REPL a call means, as a table.

use clj_mcp::session::Selected;
use clj_mcp::session::repl_choice::{Choice, Situation, Target};

const FRESH: Situation = Situation {
    selected: Selected::Default,
    is_default_worth_naming: None,
    configured_port: None,
    is_fallback_configured: false,
};

fn named(name: &str) -> Choice {
    Choice::Named(name.into())
}

#[test]
fn a_call_that_names_nothing_gets_the_sessions_own() {
    let running = || Situation { is_default_worth_naming: Some(true), ..FRESH };
    let with_port = || Situation { configured_port: Some(7888), ..running() };
    let rows = [
        (FRESH, Choice::PortFile),
        (running(), named("default")),
        (Situation { is_default_worth_naming: Some(false), ..FRESH }, Choice::PortFile),
        (with_port(), Choice::Port(7888)),
        (Situation { is_fallback_configured: true, ..with_port() }, named("default")),
        (Situation { selected: Selected::Repl("default".into()), ..with_port() }, named("default")),
        (Situation { selected: Selected::Repl("other".into()), ..with_port() }, named("other")),
        (Situation { selected: Selected::Nothing, ..with_port() }, Choice::Nothing),
    ];
    for (row, (situation, expected)) in rows.into_iter().enumerate() {
        assert_eq!(situation.choose(&Target::default()), expected, "row {row}");
    }
}

#[test]
fn a_name_or_a_port_outranks_the_session() {
    let left = Situation { selected: Selected::Nothing, configured_port: Some(7888), ..FRESH };
    assert_eq!(left.choose(&Target { name: Some("other".into()), port: None }), named("other"));
    assert_eq!(left.choose(&Target { name: None, port: Some(1234) }), Choice::Port(1234));
}

#[test]
fn the_projects_own_server_answers_to_default_until_the_session_chooses() {
    let default = Target { name: Some("default".into()), port: None };
    assert_eq!(FRESH.choose(&default), Choice::PortFile);
    assert_eq!(Situation { selected: Selected::Repl("other".into()), ..FRESH }.choose(&default), named("default"));
}
