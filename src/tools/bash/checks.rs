//! Stops the commonest slips before a command runs. It is no sandbox: it reads words, and expands nothing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::session::Call;

const REFUSED: [&str; 16] = [
    "rmdir", "dd", "mkfs", "format", "nmap", "netcat", "nc", "sudo", "su", "passwd", "chmod", "chown", "shutdown",
    "reboot", "halt", "init",
];
/// Words after which the command is still to come.
const LEADS: [&str; 16] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "env", "exec", "nohup", "nice", "timeout",
    "xargs",
];
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd"];
/// To these, `/` and `..` are only text.
const TEXT_ONLY: [&str; 5] = ["echo", "printf", "tr", "cut", "expr"];
const SEPARATOR_FLAGS: [&str; 2] = ["-F", "-t"];

#[derive(Default)]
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

        // A program may lie anywhere, as those on the PATH do.
        let is_separator = |index: usize| {
            index > 0 && command[index].text == "/" && SEPARATOR_FLAGS.contains(&&*command[index - 1].text)
        };
        let words =
            (0..command.len()).filter(|index| *index != at && !is_separator(*index)).map(|index| &command[index]);
        for word in words.filter(|word| word.is_redirected || !TEXT_ONLY.contains(&program)) {
            if let Some(path) = as_path(&word.text, &folder, call) {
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

/// The simple commands of a script, without quotes, comments, arithmetic and here-documents.
fn commands(script: &str) -> Vec<Vec<Word>> {
    let (mut commands, mut command) = (Vec::new(), Vec::new());
    let (mut rest, mut operator, mut here_ends) = (script, "", Vec::new());
    while let Some(next) = rest.chars().next() {
        let length = match next {
            ' ' | '\t' | '\r' => 1,
            '\\' if rest.starts_with("\\\n") => 2,
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '(' if rest.starts_with("((") => rest.find("))").unwrap_or(rest.len()),
            '<' | '>' => {
                operator = &rest[..rest.find(|it| !"<>&|-".contains(it)).unwrap_or(rest.len())];
                operator.len()
            }
            '\n' | ';' | '&' | '|' | '(' | ')' | '`' => {
                commands.push(std::mem::take(&mut command));
                operator = "";
                let mut lines = rest[1..].split_inclusive('\n');
                let body = |end: String| {
                    let mut is_over = false;
                    let lengths = std::iter::from_fn(|| {
                        let line = if is_over { None } else { lines.next() }?;
                        is_over = line.trim() == end;
                        Some(line.len())
                    });
                    lengths.sum::<usize>()
                };
                1 + if next == '\n' { here_ends.drain(..).map(body).sum() } else { 0 }
            }
            _ => {
                let length = word_length(rest);
                let text = shlex::split(&rest[..length]).unwrap_or_default().concat();
                match std::mem::take(&mut operator) {
                    "<<" | "<<-" => here_ends.push(text),
                    "<<<" => {}
                    operator => command.push(Word { text, is_redirected: !operator.is_empty() }),
                }
                length
            }
        };
        rest = &rest[length..];
    }
    commands.push(command);
    commands
}

fn word_length(text: &str) -> usize {
    let (mut quote, mut is_escaped) = (None, false);
    let end = text.find(|next: char| {
        match (quote, next) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"') => quote = Some(next),
            (None, _) => return " \t\r\n;&|()`<>".contains(next),
            (Some(open), _) if open == next => quote = None,
            _ => {}
        }
        false
    });
    end.unwrap_or(text.len())
}
