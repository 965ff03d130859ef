//! `offbeat serve`

use offbeat_core::Result;
use offbeat_policy::text::size;

use crate::command::cli::ServeArgs;
use crate::command::server::{Server, has_page};
use crate::command::terminal::{print_result, say};

pub fn run(args: &ServeArgs, json: bool) -> Result<()> {
    let server = Server::bind(args.port, args.threads)?;
    if !has_page() {
        say(
            "warning",
            "this binary was built without the page, so it serves only the job API. To get the page, run web/serve in Offbeat's source folder.",
        );
    }
    let facts = server.facts();
    let text = |key: &str| facts[key].as_str().unwrap_or_default();
    let limit = |key: &str| facts["limits"][key].as_f64().unwrap_or_default();
    print_result(json, &facts, || {
        format!(
            "Open {}\n\n\
             The address holds a secret token, and works on this machine only.\n\
             Logs are read only under {}, and runs are written to runs/ there.\n\
             Limits: {} for an uploaded file, {} for a job, {} waiting jobs.\n\
             Ctrl-C saves the running job and stops the server. The next start can resume it.",
            text("url"),
            text("folder"),
            size(limit("file_bytes")),
            size(limit("job_bytes")),
            limit("waiting_jobs")
        )
    })?;
    server.run()
}
