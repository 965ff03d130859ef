//! `offbeat trial` takes a line with a folder and a request, and ends as soon as its input is closed.

use std::io::{self, Read};
use std::path::PathBuf;
use std::{process, thread};

use offbeat_core::{Error, Result};

use crate::command::terminal::{options, print_json};

pub fn run() -> Result<()> {
    let line = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    let (folder, request): (PathBuf, _) = serde_json::from_str(&line).map_err(|_| {
        Error::Failed("this command serves `offbeat tune --ray`, of the same version. Use that.".into())
    })?;
    thread::spawn(|| {
        let _ = io::stdin().read_to_end(&mut Vec::new());
        process::exit(1);
    });
    print_json(&crate::ray::run_trial(&folder, request, options(None))?).map(drop)
}
