//! A project whose file system never answers.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use serde_json::json;

use crate::support::runtimes::Runtime;
use crate::support::{Mcp, World, as_root};

/// A file system whose server never answers, so that every access to it hangs until this is dropped.
struct HungMount {
    device: Option<File>,
    dir: CString,
}

impl HungMount {
    fn over(dir: &Path) -> Self {
        let device = File::options().read(true).write(true).open("/dev/fuse").expect("this test needs /dev/fuse");
        let options = CString::new(format!("fd={},rootmode=40000,user_id=0,group_id=0", device.as_raw_fd())).unwrap();
        let dir = CString::new(dir.to_str().unwrap()).unwrap();
        let code = unsafe { libc::mount(c"hung".as_ptr(), dir.as_ptr(), c"fuse".as_ptr(), 0, options.as_ptr().cast()) };
        assert_eq!(code, 0, "this test needs the right to mount: {}", std::io::Error::last_os_error());
        Self { device: Some(device), dir }
    }
}

impl Drop for HungMount {
    fn drop(&mut self) {
        self.device = None;
        unsafe { libc::umount2(self.dir.as_ptr(), libc::MNT_DETACH) };
    }
}

#[test]
fn a_project_on_a_hung_mount_stalls_no_other() {
    as_root(|| {
        let world = World::with_files(";;- src/a.clj\n(ns a)\n(defn one [] 1)");
        let _repl = world.nrepl(Runtime::OldJvm);
        let doomed = world.write(world.home.join("doomed/src/a.clj"), "(ns a)");
        let doomed = doomed.ancestors().nth(2).unwrap().to_str().unwrap();
        let (mut stalled, mut healthy) = (world.client_with(&[":project-dir", doomed]), world.client());
        let calls = [
            ("read_file", json!({"path": "src/a.clj"})),
            ("grep", json!({"pattern": "a"})),
            ("glob_files", json!({"pattern": "**/*.clj"})),
            ("clojure_lookup", json!({"symbol": "a/one", "show": "usages"})),
            ("file_write", json!({"file_path": "src/b.clj", "content": "(ns b)\n"})),
            ("clojure_eval", json!({"code": "1"})),
            ("bash", json!({"command": "true"})),
            ("scratch_pad", json!({"op": "inspect", "explanation": "a look"})),
            ("clojure_inspect_project", json!({})),
        ];
        for (tool, arguments) in &calls {
            stalled.call(tool, arguments.clone());
        }

        let _hung = HungMount::over(Path::new(doomed));
        let mut late = crate::support::Shim::spawn(world.command(&["stdio"]).args([":project-dir", doomed]));
        let client = json!({"name": "late", "version": "1"});
        late.begin("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}));
        for (tool, arguments) in &calls {
            stalled.begin_call(tool, arguments.clone());
        }
        stalled.begin("tools/list", json!({}));
        stalled.begin("resources/list", json!({}));
        // The answer to this shows that the daemon has taken up all the requests before it.
        stalled.request("ping", json!({}));

        for (tool, arguments) in calls {
            healthy.ok(tool, arguments);
        }
        assert_eq!(world.http_client().eval("(+ 1 2)"), "3");
        assert!(stalled.backlog.iter().all(|message| message["id"].is_null()), "{:?}", stalled.backlog);
    });
}
