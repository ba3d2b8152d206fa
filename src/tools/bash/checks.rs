//! Stops the commonest mistakes before a command runs. It is no sandbox: it reads words, and expands nothing.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::session::Call;

const REFUSED: [&str; 16] = [
    "rmdir", "dd", "mkfs", "format", "nmap", "netcat", "nc", "sudo", "su", "passwd", "chmod", "chown", "shutdown",
    "reboot", "halt", "init",
];
/// After these words the command is still to come.
const LEADS: [&str; 16] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "env", "exec", "nohup", "nice", "timeout",
    "xargs",
];
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd"];
/// To these, `/` and `..` are only text.
const TEXT_ONLY: [&str; 5] = ["echo", "printf", "tr", "cut", "expr"];
const SEPARATOR_FLAGS: [&str; 2] = ["-F", "-t"];

/// A token is a comment, arithmetic, an escaped line end, a redirection, a separator or a word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let word = r#"(?:\\.|'[^']*'?|"(?:\\.|[^"\\])*"?|[^ \t\r\n;&|()`<>'"\\])+"#;
    Regex::new(&format!(r"(?s)#[^\n]*|\(\(.*?(?:\)\)|$)|\\\n|[<>][<>&|-]*|[\n;&|()`]|{word}")).expect("it is a regex")
});

struct Word {
    text: String,
    is_redirected: bool,
}

pub fn check(script: &str, folder: &Path, call: &Call) -> Result<()> {
    let mut folder = folder.to_path_buf();
    for command in commands(script) {
        let is_lead = |word: &Word| {
            let text = word.text.as_str();
            word.is_redirected
                || LEADS.contains(&text)
                || text.contains('=')
                || text.starts_with(|it: char| it == '-' || it.is_ascii_digit())
        };
        let at = command.iter().position(|word| !is_lead(word)).unwrap_or(command.len());
        let program = command.get(at).and_then(|word| word.text.rsplit('/').next()).unwrap_or_default();
        let is_recursive = |word: &Word| match word.text.strip_prefix("--") {
            Some(option) => option == "recursive",
            None => word.text.starts_with('-') && word.text.contains(['r', 'R']),
        };
        let refusal = "is refused by this tool, so nothing ran. Ask the user to run it.";
        ensure!(program != "rm" || !command[at..].iter().any(is_recursive), "`rm -r` {refusal}");
        let is_own_script = command.get(at).is_some_and(|word| word.text.contains('/') && !word.text.starts_with('/'));
        ensure!(
            is_own_script || !(REFUSED.contains(&program) || program.starts_with("mkfs.")),
            "`{program}` {refusal}"
        );

        for (index, word) in command.iter().enumerate() {
            let is_separator = word.text == "/" && index > 0 && SEPARATOR_FLAGS.contains(&&*command[index - 1].text);
            let is_text = is_separator || (!word.is_redirected && TEXT_ONLY.contains(&program));
            // The program itself may lie anywhere, as those on the PATH do.
            if let Some(path) = as_path(&word.text, &folder, call).filter(|_| index != at && !is_text) {
                call.path(path).with_context(|| format!("Nothing ran, because of `{}`", word.text))?;
            }
        }
        if let ("cd" | "pushd", Some(target)) = (program, command.get(at + 1)) {
            folder = as_path(&target.text, &folder, call).unwrap_or_else(|| folder.join(&target.text));
        }
    }
    Ok(())
}

fn as_path(word: &str, folder: &Path, call: &Call) -> Option<PathBuf> {
    let path = Path::new(word);
    if let Ok(below_home) = path.strip_prefix("~") {
        return Some(call.env().home().ok()?.join(below_home));
    }
    // `/api/users` and `/pattern/d` are no paths: they start in no folder that exists.
    let top: PathBuf = path.components().take(2).collect();
    let is_absolute = path.is_absolute() && !word.starts_with("//") && top.exists();
    let is_device = DEVICES.iter().any(|device| path.starts_with(device));
    ((is_absolute && !is_device) || path.starts_with("..") || word.starts_with("./")).then(|| folder.join(path))
}

/// Splits a script into its simple commands, and leaves out quotes, comments, arithmetic and here-documents.
fn commands(script: &str) -> Vec<Vec<Word>> {
    let (mut commands, mut command) = (Vec::new(), Vec::new());
    let (mut rest, mut redirection, mut here_ends) = (script, "", Vec::new());
    while let Some(token) = TOKEN.find(rest) {
        rest = &rest[token.end()..];
        match token.as_str().as_bytes() {
            [b'#', ..] | [b'(', b'(', ..] | b"\\\n" => {}
            [b'<' | b'>', ..] => redirection = token.as_str(),
            [separator @ (b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'`')] => {
                commands.push(std::mem::take(&mut command));
                redirection = "";
                for end in here_ends.extract_if(.., |_| *separator == b'\n') {
                    let body = rest.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
                    rest = rest.split_at(body).1.split_once('\n').unwrap_or_default().1;
                }
            }
            _ => {
                let text = shlex::split(token.as_str()).unwrap_or_default().concat();
                match std::mem::take(&mut redirection) {
                    "<<" | "<<-" => here_ends.push(text),
                    "<<<" => {}
                    redirection => command.push(Word { text, is_redirected: !redirection.is_empty() }),
                }
            }
        }
    }
    commands.push(command);
    commands
}
