//! Paths into nested maps and vectors. A key is text: on a vector, "2" is the index 2.

use anyhow::{Result, bail};

use crate::base::text;
use crate::syntax::edn::Edn;

pub fn get<'v>(value: &'v Edn, path: &[String]) -> Option<&'v Edn> {
    path.iter().try_fold(value, |value, key| match value {
        Edn::Map(entries) => Some(&entries[position(entries, key)?].1),
        _ => value.items().get(key.parse::<usize>().ok()?),
    })
}

/// `place` is what lies at `path[..depth]`. Missing levels are made: a vector for the key 0, else a map.
pub fn set(place: &mut Edn, path: &[String], depth: usize, value: Edn) -> Result<()> {
    let Some(key) = path.get(depth) else {
        *place = value;
        return Ok(());
    };
    let here = || show(&path[..depth]);
    if *place == Edn::Nil {
        *place = match key.parse::<usize>() {
            Ok(0) => Edn::Vector(Vec::new()),
            Ok(index) => bail!("Nothing is at {} yet, and a new vector starts at index 0, not {index}.", here()),
            Err(_) => Edn::Map(Vec::new()),
        };
    }
    let child = match place {
        Edn::Map(entries) => {
            let index = position(entries, key).unwrap_or_else(|| {
                entries.push((Edn::Str(key.clone()), Edn::Nil));
                entries.len() - 1
            });
            &mut entries[index].1
        }
        Edn::Vector(items) | Edn::List(items) => {
            let (index, length) = (index(path, depth)?, items.len());
            if index > length {
                bail!("The vector at {} has {}. Use index {length} to append.", here(), text::count(length, "element"));
            }
            items.extend((index == length).then_some(Edn::Nil));
            &mut items[index]
        }
        _ => bail!("The value at {} is not a map or a vector, so it has no keys. Set or delete it first.", here()),
    };
    set(child, path, depth + 1, value)
}

/// `place` is what lies at `path[..depth]`. The result says if anything was there. Later elements move down.
pub fn delete(place: &mut Edn, path: &[String], depth: usize) -> Result<bool> {
    let is_last = depth + 1 == path.len();
    match place {
        Edn::Map(entries) => match position(entries, &path[depth]) {
            None => return Ok(false),
            Some(index) if is_last => drop(entries.remove(index)),
            Some(index) => return delete(&mut entries[index].1, path, depth + 1),
        },
        Edn::Vector(items) | Edn::List(items) => match index(path, depth)? {
            index if index >= items.len() => return Ok(false),
            index if is_last => drop(items.remove(index)),
            index => return delete(&mut items[index], path, depth + 1),
        },
        _ => return Ok(false),
    }
    Ok(true)
}

/// Gives the structure without its leaves. Below `depth` levels, only sizes are given.
pub fn outline(value: &Edn, depth: usize) -> Edn {
    let elided = |what: String| Edn::Symbol(format!("...{what}"));
    match value {
        Edn::Map(entries) if depth == 0 && !entries.is_empty() => {
            Edn::Map(vec![(elided(String::new()), elided(format!("{}_entries", entries.len())))])
        }
        Edn::Map(entries) => {
            Edn::Map(entries.iter().map(|(key, value)| (key.clone(), outline(value, depth - 1))).collect())
        }
        Edn::Vector(items) | Edn::List(items) | Edn::Set(items) => Edn::Vector(match depth {
            0 if !items.is_empty() => vec![elided(format!("{}_elements", items.len()))],
            _ => items.iter().map(|item| outline(item, depth - 1)).collect(),
        }),
        _ => elided(String::new()),
    }
}

pub fn show(path: &[String]) -> String {
    let key = |key: &String| match key.parse() {
        Ok::<i64, _>(index @ 0..) if index.to_string() == *key => Edn::Int(index),
        _ => Edn::Str(text::shorten(key, 200)),
    };
    Edn::Vector(path.iter().map(key).collect()).to_string()
}

/// A loaded file may have keywords and numbers as keys. Their text reaches them too.
fn position(entries: &[(Edn, Edn)], key: &str) -> Option<usize> {
    let is_spelt_so = |candidate: &Edn| match candidate {
        Edn::Int(number) => key.parse() == Ok(*number),
        other => other.name() == Some(key),
    };
    let exact = entries.iter().position(|(candidate, _)| matches!(candidate, Edn::Str(text) if text == key));
    exact.or_else(|| entries.iter().position(|(candidate, _)| is_spelt_so(candidate)))
}

fn index(path: &[String], depth: usize) -> Result<usize> {
    let Ok(index) = path[depth].parse() else {
        let key = text::shorten(&path[depth], 80);
        bail!("The value at {} is a vector, so its keys are indexes from 0, not `{key}`.", show(&path[..depth]));
    };
    Ok(index)
}
