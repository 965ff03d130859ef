//! `offbeat completions`

use clap::CommandFactory;
use clap_complete::Shell;
use offbeat_core::Result;
use serde_json::json;

use crate::command::cli::Cli;
use crate::command::terminal::print_result;

pub fn run(shell: Shell, json: bool) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "offbeat", &mut script);
    let script = String::from_utf8_lossy(&script);
    print_result(json, &json!({ "script": script }), || script.to_string())
}
