//! Transactions over several files, and the lists of edits that they take, with no daemon.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clj_mcp::config::WriteGuard;
use clj_mcp::edit::{FileChange, Reads, Seen, Transaction, TransactionError, Unread};
use clj_mcp::fs::AllowedPath;
use clj_mcp::syntax::{Overlap, TextEdit, TextEdits};
use tokio_util::sync::CancellationToken;

struct Folder {
    root: PathBuf,
    reads: Reads,
    _temporary: tempfile::TempDir,
}

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(root.join(name), bytes).unwrap());
        Self { root, reads: Reads::default(), _temporary: temporary }
    }

    fn begin<const N: usize>(&self, names: [&str; N]) -> (Transaction<'_>, [AllowedPath; N]) {
        let paths = names.map(|name| AllowedPath::resolve(name.as_ref(), &self.root, None).unwrap());
        (Transaction::begin(&paths, &self.reads).unwrap(), paths)
    }

    /// Lists every folder, and every file with its bytes.
    fn contents(&self) -> Vec<String> {
        fn list(path: &Path, root: &Path) -> Vec<String> {
            let name = path.strip_prefix(root).unwrap().display();
            let Ok(entries) = path.read_dir() else {
                return vec![format!("{name}={}", fs::read(path).unwrap().escape_ascii())];
            };
            let inner = entries.flat_map(|entry| list(&entry.unwrap().path(), root));
            inner.chain((path != root).then(|| format!("{name}/"))).collect()
        }
        let mut all = list(&self.root, &self.root);
        all.sort();
        all
    }
}

fn commit(transaction: Transaction<'_>) -> Result<Vec<FileChange>, TransactionError> {
    transaction.commit(&CancellationToken::new())
}

fn edits(list: &[(usize, usize, &str)]) -> Result<TextEdits, Overlap> {
    TextEdits::default().merge(list.iter().map(|&(start, end, text)| TextEdit { range: start..end, text: text.into() }))
}

#[test]
fn lists_of_edits_compose_unless_they_overlap() {
    let first = edits(&[(4, 5, "long"), (1, 1, "x")]).unwrap();
    let both = first.clone().merge(edits(&[(1, 3, ""), (1, 1, "y")]).unwrap().iter().cloned()).unwrap();
    assert_eq!(both.apply("012345"), "0xy3long5");
    assert_eq!(both.inserted(), [1..2, 2..3, 4..8]);
    assert_eq!(first.merge(edits(&[(3, 6, "")]).unwrap().iter().cloned()), Err(Overlap(4)));
}

#[test]
fn a_commit_edits_creates_and_moves_and_tells_the_exact_bytes() {
    let original = b"\xef\xbb\xbf(ns a)\r\n; caf\xe9\r\n";
    let folder = Folder::with(&[("a.clj", original), ("run.bb", b"old"), ("same.clj", b"same")]);
    fs::set_permissions(folder.root.join("run.bb"), PermissionsExt::from_mode(0o755)).unwrap();
    let (mut transaction, [a, new, run, moved, same]) =
        folder.begin(["a.clj", "new/b.clj", "run.bb", "bin/run.bb", "same.clj"]);
    transaction.edit(&a, "(ns a)\n; caf\u{fffd}\n", &edits(&[(4, 5, "z")]).unwrap()).unwrap();
    transaction.write(&new, "made".into()).unwrap();
    transaction.write(&run, "new".into()).unwrap();
    transaction.rename(&run, &moved).unwrap();
    transaction.write(&same, "same".into()).unwrap();
    let changes = commit(transaction).unwrap();

    let edited = r"a.clj=\xef\xbb\xbf(ns z)\r\n; caf\xe9\r\n";
    assert_eq!(folder.contents(), [edited, "bin/", "bin/run.bb=new", "new/", "new/b.clj=made", "same.clj=same"]);
    assert_eq!(moved.metadata().unwrap().mode() & 0o777, 0o755);
    let told: Vec<_> =
        changes.iter().map(|it| (it.old_path(), &it.path, it.before.as_ref().map(|old| old.bytes()))).collect();
    assert_eq!(told, [(&a, &a, Some(&original[..])), (&new, &new, None), (&run, &moved, Some(&b"old"[..]))]);
    assert!(changes.iter().all(|change| fs::read(&change.path).unwrap() == change.after.bytes()));
}

/// Plans enough edits to be written side by side, a creation and a move. `spoil` makes the write of `z.clj` fail.
fn roll_back(spoil: impl FnOnce(&Path)) -> TransactionError {
    let folder =
        Folder::with(&["a.clj", "e.clj", "f.clj", "m.clj", "z.clj", "zz.clj"].map(|name| (name, &b"a\r\n"[..])));
    let (mut transaction, [a, new, e, f, m, moved, z, zz]) =
        folder.begin(["a.clj", "b/c/new.clj", "e.clj", "f.clj", "m.clj", "d/m.clj", "z.clj", "zz.clj"]);
    [&a, &new, &e, &f, &m, &z, &zz].into_iter().for_each(|path| transaction.write(path, "ours".into()).unwrap());
    transaction.rename(&m, &moved).unwrap();
    spoil(&z);
    let before = folder.contents();
    let error = commit(transaction).err().unwrap();
    assert_eq!(folder.contents(), before);
    error
}

#[test]
fn a_failed_write_takes_back_the_earlier_ones() {
    let error = roll_back(|last| fs::set_permissions(last, PermissionsExt::from_mode(0o444)).unwrap());
    assert!(matches!(error, TransactionError::WriteFailed(path, _) if path.ends_with("z.clj")));
}

#[test]
fn another_programs_write_is_kept_and_stops_the_commit() {
    let error = roll_back(|last| fs::write(last, "y").unwrap());
    assert!(matches!(error, TransactionError::ChangedMeanwhile(path) if path.ends_with("z.clj")));
}

#[test]
fn nothing_is_moved_or_created_over_a_file() {
    let folder = Folder::with(&[("a", b"a"), ("b", b"b")]);
    let (mut transaction, [a, b, c]) = folder.begin(["a", "b", "c"]);
    assert!(matches!(transaction.rename(&a, &b), Err(TransactionError::Taken(_))));
    transaction.rename(&a, &c).unwrap();
    transaction.rename(&b, &c).unwrap();
    assert!(matches!(commit(transaction), Err(TransactionError::Taken(_))));

    let (mut transaction, [a, c]) = folder.begin(["a", "c"]);
    transaction.rename(&a, &c).unwrap();
    fs::write(&c, "theirs").unwrap();
    assert!(matches!(commit(transaction), Err(TransactionError::Taken(_))));

    let (mut transaction, [d]) = folder.begin(["d"]);
    transaction.write(&d, "ours".into()).unwrap();
    fs::write(&d, "theirs").unwrap();
    assert!(matches!(commit(transaction), Err(TransactionError::ChangedMeanwhile(_))));
    assert_eq!(folder.contents(), ["a=a", "b=b", "c=theirs", "d=theirs"]);
}

#[test]
fn a_stale_plan_or_a_cancelled_commit_writes_nothing() {
    let folder = Folder::with(&[("a", b"now")]);
    let (mut transaction, [a]) = folder.begin(["a"]);
    let stale = transaction.edit(&a, "much earlier", &edits(&[(5, 12, "")]).unwrap());
    assert!(matches!(stale, Err(TransactionError::ChangedMeanwhile(_))));
    transaction.write(&a, "later".into()).unwrap();
    let cancel = CancellationToken::new();
    cancel.cancel();
    assert!(matches!(transaction.commit(&cancel), Err(TransactionError::Cancelled)));
    assert_eq!(folder.contents(), ["a=now"]);
}

#[test]
fn a_read_follows_an_unguarded_move_and_none_is_made_up() {
    let folder = Folder::with(&[("read", b"1"), ("unread", b"2")]);
    let (mut transaction, [read, moved, unread]) = folder.begin(["read", "moved", "unread"]);
    folder.reads.record(&read, b"1", Seen::Lines(0..1, true));
    [&read, &unread].into_iter().for_each(|path| transaction.write(path, "3".into()).unwrap());
    transaction.rename(&read, &moved).unwrap();
    commit(transaction).unwrap();

    let (mut transaction, [moved, unread]) = folder.begin(["moved", "unread"]);
    transaction.guard(&moved, WriteGuard::FullRead).unwrap();
    let refused = transaction.guard(&unread, WriteGuard::FullRead);
    assert!(matches!(refused, Err(TransactionError::Unread(_, Unread::Never))));
}

#[test]
fn transactions_in_opposite_orders_neither_deadlock_nor_lose_a_write() {
    let folder = Folder::with(&[("a", b""), ("b", b""), ("c", b"")]);
    fs::hard_link(folder.root.join("c"), folder.root.join("twin")).unwrap();
    std::thread::scope(|scope| {
        for names in [["a", "b", "c"], ["twin", "b", "a"], ["b", "c", "a"], ["a", "twin", "b"]] {
            let folder = &folder;
            scope.spawn(move || {
                for _ in 0..50 {
                    let (mut transaction, paths) = folder.begin(names);
                    for path in &paths {
                        let longer = [transaction.document(path).unwrap().bytes(), b"x"].concat();
                        transaction.write(path, longer).unwrap();
                    }
                    commit(transaction).unwrap();
                }
            });
        }
    });
    assert_eq!(folder.contents(), ["a", "b", "c", "twin"].map(|name| format!("{name}={}", "x".repeat(200))));
}

#[test]
fn a_held_lock_holds_up_no_other_file() {
    let folder = Folder::with(&[]);
    let _held = folder.begin(["held"]);
    for number in 0..1000 {
        folder.begin([&format!("other{number}")]);
    }
}
