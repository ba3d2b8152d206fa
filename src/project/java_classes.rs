//! Reads class files, and finds those of the JDK.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use cafebabe::descriptors::{FieldDescriptor, FieldType, ReturnDescriptor};
use cafebabe::{ClassAccessFlags, FieldAccessFlags, MethodAccessFlags, ParseOptions};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::classpath::Contents;
use super::toolchain;
use crate::analysis::java::{Class, ClassLookup, Member};
use crate::base::Env;

/// The JDK's other packages are its internals.
const PUBLIC_PACKAGES: [&str; 6] = ["java", "org/w3c", "org/xml", "org/ietf", "com/sun/net/httpserver", "jdk/net"];
const IMAGE_MAGIC: u32 = 0xCAFE_DADA;
const IMAGE_HEADER_BYTES: usize = 28;

/// The keys are the folders of JDKs. A user has few, and each takes about a megabyte.
static JDKS: LazyLock<Mutex<FxHashMap<PathBuf, Option<Arc<Jdk>>>>> = LazyLock::new(Mutex::default);

pub struct Jdk {
    /// Java 8 has `rt.jar`, and later ones have an image of all modules.
    archive: Mutex<Archive>,
    /// For each class of a public package, this gives its offset and length in an image.
    entries: FxHashMap<String, (u64, usize)>,
    classes: Mutex<FxHashMap<String, Option<Arc<Class>>>>,
}

enum Archive {
    Image(File),
    Jar(Contents),
}

impl Jdk {
    /// The one that a REPL of this client would run on.
    pub fn find(env: &Env, dir: &Path) -> Option<Arc<Self>> {
        let home = toolchain::java(env, dir).ok()?.canonicalize().ok()?.ancestors().nth(2)?.to_owned();
        let known = JDKS.lock().get(&home).cloned();
        known.unwrap_or_else(|| {
            let jdk = Self::open(&home).map(Arc::new);
            JDKS.lock().entry(home).or_insert(jdk).clone()
        })
    }

    fn open(home: &Path) -> Option<Self> {
        let (archive, entries) = match File::open(home.join("lib/modules")) {
            Ok(mut image) => read_image_index(&mut image).map(|entries| (Archive::Image(image), entries))?,
            Err(_) => {
                let jar =
                    ["lib/rt.jar", "jre/lib/rt.jar"].iter().find_map(|path| Contents::open(&home.join(path)).ok())?;
                let names = jar.names().into_iter().filter(|name| is_public(name));
                let entries = names.map(|name| (name.trim_end_matches(".class").replace('/', "."), (0, 0))).collect();
                (Archive::Jar(jar), entries)
            }
        };
        Some(Self { archive: archive.into(), entries, classes: Mutex::default() })
    }

    pub fn class(&self, name: &str) -> ClassLookup {
        let Some(&(offset, length)) = self.entries.get(name) else {
            return if name.starts_with("java.") { ClassLookup::Missing } else { ClassLookup::Unknown };
        };
        let load = || match &mut *self.archive.lock() {
            Archive::Jar(jar) => read(&jar.read(&format!("{}.class", name.replace('.', "/"))).ok()?),
            Archive::Image(image) => {
                let mut bytes = Vec::new();
                image
                    .seek(SeekFrom::Start(offset))
                    .and_then(|_| image.take(length as u64).read_to_end(&mut bytes))
                    .ok()?;
                read(&bytes)
            }
        };
        self.classes
            .lock()
            .entry(name.into())
            .or_insert_with(load)
            .clone()
            .map_or(ClassLookup::Unknown, ClassLookup::Found)
    }

    /// The shortest names come first, which puts `java.util.List` before its rarer namesakes.
    pub fn classes_named(&self, simple_name: &str) -> Vec<String> {
        let is_named = |name: &&String| name.strip_suffix(simple_name).is_some_and(|package| package.ends_with('.'));
        let mut found: Vec<String> = self.entries.keys().filter(is_named).cloned().collect();
        found.sort_by_cached_key(|name| (!name.starts_with("java.util."), name.len(), name.clone()));
        found
    }
}

/// `path` has slashes.
pub fn is_public(path: &str) -> bool {
    PUBLIC_PACKAGES.iter().any(|package| path.starts_with(package))
}

/// An image holds a header, two tables of 32-bit numbers, the attributes of each entry, strings, and then the data.
fn read_image_index(image: &mut File) -> Option<FxHashMap<String, (u64, usize)>> {
    let mut header = [0; IMAGE_HEADER_BYTES];
    image.read_exact(&mut header).ok()?;
    let [magic, _version, _flags, _count, slots, attribute_bytes, string_bytes] =
        std::array::from_fn(|field| u32::from_ne_bytes(header.as_chunks().0[field]) as usize);
    let mut index = Vec::new();
    let length = (magic == IMAGE_MAGIC as usize).then_some(8 * slots + attribute_bytes + string_bytes)?;
    image.take(length as u64).read_to_end(&mut index).ok()?;
    let (offsets, rest) = index.get(4 * slots..)?.split_at_checked(4 * slots)?;
    let (attributes, strings) = rest.split_at_checked(attribute_bytes)?;
    let string =
        |offset: u64| std::ffi::CStr::from_bytes_until_nul(strings.get(offset as usize..)?).ok()?.to_str().ok();
    let entry = |offset: &[u8; 4]| {
        // Each attribute is a byte of kind and length, and then its value. Kind 0 ends them.
        let (mut values, mut rest) = ([0u64; 32], attributes.get(u32::from_ne_bytes(*offset) as usize..)?);
        while let Some((&first, after)) = rest.split_first().filter(|(first, _)| **first >> 3 != 0) {
            let (value, after) = after.split_at_checked(usize::from(first & 7) + 1)?;
            values[usize::from(first >> 3)] = value.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
            rest = after;
        }
        let [_, _module, package, name, extension, start, _compressed_length, length, ..] = values;
        let package = string(package).filter(|it| is_public(it) && string(extension) == Some("class"))?;
        let class = format!("{}.{}", package.replace('/', "."), string(name)?);
        Some((class, ((IMAGE_HEADER_BYTES + index.len()) as u64 + start, length as usize)))
    };
    Some(offsets.as_chunks().0.iter().filter_map(entry).collect())
}

pub fn read(bytes: &[u8]) -> Option<Arc<Class>> {
    let file = cafebabe::parse_class_with_options(bytes, ParseOptions::default().parse_bytecode(false)).ok()?;
    let fields =
        file.fields.iter().filter(|field| field.access_flags.contains(FieldAccessFlags::PUBLIC)).map(|field| Member {
            name: field.name.to_string(),
            is_static: field.access_flags.contains(FieldAccessFlags::STATIC),
            is_varargs: false,
            parameters: None,
            result: type_name(&field.descriptor),
        });
    let is_visible = |flags: MethodAccessFlags| {
        flags.contains(MethodAccessFlags::PUBLIC) && !flags.contains(MethodAccessFlags::BRIDGE)
    };
    let methods = file.methods.iter().filter(|method| is_visible(method.access_flags)).map(|method| Member {
        name: method.name.replace("<init>", "new"),
        is_static: method.access_flags.contains(MethodAccessFlags::STATIC),
        is_varargs: method.access_flags.contains(MethodAccessFlags::VARARGS),
        parameters: Some(method.descriptor.parameters.iter().map(type_name).collect()),
        result: if let ReturnDescriptor::Return(result) = &method.descriptor.return_type {
            type_name(result)
        } else {
            "void".into()
        },
    });
    Some(Arc::new(Class {
        name: file.this_class.replace('/', "."),
        is_interface: file.access_flags.contains(ClassAccessFlags::INTERFACE),
        parents: file.super_class.iter().chain(&file.interfaces).map(|name| name.replace('/', ".")).collect(),
        members: fields.chain(methods).collect(),
    }))
}

fn type_name(descriptor: &FieldDescriptor<'_>) -> String {
    let element = match &descriptor.field_type {
        FieldType::Object(class) => class.rsplit('/').next().unwrap_or_default().into(),
        FieldType::Integer => "int".into(),
        primitive => format!("{primitive:?}").to_lowercase(),
    };
    element + &"[]".repeat(descriptor.dimensions.into())
}
