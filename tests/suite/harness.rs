//! Runs the built command in a scratch folder.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use offbeat_evaluate::Assessment;
pub use offbeat_reading_tests::{assert_holds, lines};
use offbeat_tests::scenario::{Controller, Scenario};
use offbeat_tests::worlds::balancer;
use offbeat_tests::{assess, train};
use serde_json::Value;
use tempfile::TempDir;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Cargo does not build another package's binary for a test, so it is asked to here.
pub static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--quiet", "--release", "--workspace", "--exclude", "offbeat-web"])
        .current_dir(root());
    // Build scripts watch these, so the values that describe this test would cause a rebuild.
    for (name, _) in std::env::vars_os().filter(|(name, _)| {
        ["CARGO_PKG", "CARGO_MANIFEST"].iter().any(|start| name.to_string_lossy().starts_with(start))
    }) {
        cargo.env_remove(name);
    }
    assert!(cargo.status().unwrap().success());
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release").join("offbeat")
});

pub struct Scratch(TempDir);

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a small CartPole log in `log.json`.
    pub fn with_log() -> Self {
        let scratch = Self::new();
        scratch.write("log.json", cartpole_log(30, 1));
        scratch
    }

    /// Also with a briefly trained policy in `run`.
    pub fn with_policy() -> Self {
        let scratch = Self::with_log();
        scratch.json("train --data log.json --algo marwil --steps 300 --no-evaluate --out run");
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&*BINARY);
        command.args(args).current_dir(self.0.path()).env("OFFBEAT_CACHE", self.path(".cache"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_args(&self, args: &[&str], input: &str) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        // A command that refuses its arguments exits without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Ran::of(child.wait_with_output().unwrap())
    }

    /// Runs a command line whose arguments hold no spaces.
    pub fn run(&self, line: &str) -> Ran {
        self.feed(line, "")
    }

    /// Runs a line as it would be pasted into a shell.
    pub fn shell(&self, line: &str) -> Ran {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("offbeat() {{ \"$BINARY\" \"$@\"; }}; {line}")]).env("BINARY", &*BINARY);
        Ran::of(shell.current_dir(self.0.path()).env("OFFBEAT_CACHE", "off").output().unwrap())
    }

    pub fn feed(&self, line: &str, input: &str) -> Ran {
        self.run_args(&line.split_whitespace().collect::<Vec<_>>(), input)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).json()
    }
}

impl Ran {
    pub fn of(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { status: output.status.code(), stdout, stderr }
    }

    /// The one object on standard output of a command that succeeded.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts exit status 2, and a message that holds all of `parts`.
    #[track_caller]
    pub fn refused(&self, parts: &[&str]) {
        assert_eq!(self.status, Some(2), "{}", self.stderr);
        assert_holds(&self.stderr, parts);
    }
}

/// A folder with a table in `log.csv`.
pub fn with(table: String) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("log.csv", table);
    scratch
}

pub fn cartpole_log(episodes: usize, seed: u64) -> String {
    Scenario::built_in("cartpole").log(&balancer(0.05, 0.4), episodes, seed)
}

/// Judges a clone of `demonstrator` on a log of `logger`. Gives the true gain too.
pub fn judge_clone(
    scenario: &Scenario,
    demonstrator: Controller,
    logger: Controller,
    episodes: usize,
    seed: u64,
) -> (f64, Assessment) {
    let job = scenario.job(&["algo=bc", "steps=2000", &format!("seed={seed}")]);
    let policy = train(&job, &scenario.log(demonstrator, episodes, 1000 + seed));
    (
        scenario.policy_value(&policy) - scenario.value(logger),
        assess(&job, &policy, &scenario.log(logger, episodes, seed)),
    )
}

pub fn reasons(found: &Assessment) -> String {
    found.reasons.iter().map(|reason| format!("{reason} ")).collect()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}
