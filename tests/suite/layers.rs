//! The invariants of `docs/architecture.md` that the compiler does not enforce.

use std::path::PathBuf;

use crate::harness::{files_under, root};

/// Each module of the core may import only from those before it.
const ORDER: [&str; 23] = [
    "error", "protobuf", "space", "kernel", "panics", "random", "stats", "text", "dates", "decode",
    "settings", "policy", "state", "data", "nn", "env", "algo", "ope", "run", "online", "tune", "report",
    "pipeline",
];

/// Each file of the core but `lib.rs`: its module's place in the order, and its text.
fn core_files() -> Vec<(PathBuf, usize, String)> {
    let core = root().join("core/src");
    let read = |path: PathBuf| {
        let module = path
            .strip_prefix(&core)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let rank = ORDER
            .iter()
            .position(|name| *name == module)
            .unwrap_or_else(|| panic!("give {module} a place in the order"));
        (path.clone(), rank, std::fs::read_to_string(path).unwrap())
    };
    files_under(&core).into_iter().filter(|path| !path.ends_with("lib.rs")).map(read).collect()
}

fn has_code(text: &str, code: &str) -> bool {
    text.lines().any(|line| !line.trim().starts_with("//") && line.contains(code))
}

/// Whether the code names `parent::module`, by itself or in a group.
fn names(text: &str, parent: &str, module: &str) -> bool {
    let opening = format!("use {parent}::{{");
    let mut grouped =
        text.split(&opening).skip(1).flat_map(|rest| rest.split('}').next().unwrap().split(','));
    has_code(text, &format!("{parent}::{module}"))
        || grouped.any(|name| name.trim().split(':').next() == Some(module))
}

#[test]
fn imports_flow_one_way() {
    for (path, rank, text) in core_files() {
        for later in &ORDER[rank + 1..] {
            assert!(!names(&text, "crate", later), "{path:?} imports {later}");
        }
    }
}

#[test]
fn the_core_touches_no_file_socket_process_thread_or_clock() {
    for (path, _, text) in core_files() {
        for banned in ["fs", "net", "process", "thread", "time", "env"] {
            assert!(!names(&text, "std", banned), "{path:?} uses {banned}");
        }
        assert!(!has_code(&text, "println!"), "{path:?} prints");
    }
}

#[test]
fn only_the_kernels_may_be_unsafe_and_only_nn_names_burn() {
    for (path, rank, text) in core_files() {
        assert!(ORDER[rank] == "kernel" || !text.contains("unsafe_code"), "{path:?}");
        assert!(ORDER[rank] == "nn" || !text.contains("burn::"), "{path:?}");
    }
}
