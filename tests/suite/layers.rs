//! The invariants of `docs/architecture.md` that the compiler does not enforce.

use std::path::PathBuf;

use crate::harness::{files_under, root};

/// Each source file of the core, and its lines of code before its tests.
fn core_files() -> Vec<(PathBuf, String)> {
    let folders = ["src", "policy/src", "data/src", "evaluate/src", "regress/src", "bandit/src", "learn/src"]
        .map(|part| root().join("core").join(part));
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        (path, lines.filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    let files = folders.iter().flat_map(|folder| files_under(folder));
    files.filter(|path| path.extension().is_some_and(|end| end == "rs")).map(read).collect()
}

#[test]
fn the_core_touches_no_file_socket_process_thread_or_clock() {
    for (path, code) in core_files() {
        let groups = code.split("use std::{").skip(1).map(|rest| rest.split('}').next().unwrap());
        let grouped: Vec<_> = groups.flat_map(|group| group.split([',', ' ', ':'])).collect();
        for banned in ["fs", "net", "process", "thread", "time", "env"] {
            assert!(
                !code.contains(&format!("std::{banned}")) && !grouped.contains(&banned),
                "{path:?} uses {banned}"
            );
        }
        assert!(!code.contains("println!"), "{path:?} prints");
    }
}

#[test]
fn only_the_kernels_may_be_unsafe_and_only_nn_names_burn() {
    for (path, code) in core_files() {
        let folder = path.parent().unwrap();
        assert!(folder.ends_with("kernel") || !code.contains("unsafe_code"), "{path:?}");
        assert!(folder.ancestors().any(|own| own.ends_with("nn")) || !code.contains("burn::"), "{path:?}");
    }
}

#[test]
fn the_core_names_no_flag() {
    for (path, code) in core_files() {
        // A style sheet's variable looks like one.
        let code = code.replace("var(--", "");
        let flag =
            code.split("--").skip(1).find(|rest| rest.starts_with(|sign: char| sign.is_ascii_lowercase()));
        assert_eq!(flag.map(|rest| rest.lines().next()), None, "{path:?}");
    }
}
