//! How this command starts itself again: as a program of its own, or from the Python package.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

static INTERPRETER: OnceLock<PathBuf> = OnceLock::new();
/// With `-m`, a file in the working folder could stand in for the package.
const START: &str =
    "import sys; sys.path[:] = filter(None, sys.path); from offbeat.__main__ import main; main()";

pub fn is_package_of(interpreter: PathBuf) {
    INTERPRETER.get_or_init(|| interpreter);
}

/// There is none for the package.
pub fn file() -> io::Result<Option<PathBuf>> {
    INTERPRETER.get().is_none().then(std::env::current_exe).transpose()
}

pub fn command() -> io::Result<Command> {
    let Some(interpreter) = INTERPRETER.get() else { return std::env::current_exe().map(Command::new) };
    let mut command = Command::new(interpreter);
    command.args(["-c", START]);
    Ok(command)
}
