//! `offbeat demo`

use offbeat_core::Result;
use offbeat_core::random::Random;
use offbeat_core::run::{Job, demo};
use offbeat_core::text::count;

use crate::cli::DemoArgs;
use crate::files::Draft;
use crate::offline::Prepared;
use crate::play;
use crate::run_folder::RunFolder;
use crate::terminal::{print_result, say};

const LOG_FILE: &str = "log.json";

pub fn run(args: &DemoArgs, json: bool) -> Result<()> {
    let folder = RunFolder::claim(&args.output, "demo")?;
    let mut job = Job { env: Some(demo::env()), seed: args.work.seed.unwrap_or(0), ..Job::default() };
    let log = folder.path.join(LOG_FILE);
    let seed = Random::new(job.seed, "demo log").seed();
    play::episodes(&demo::env(), &demo::controller, demo::EPISODES, seed, Some(Draft::replace(&log)?))?;
    job.data.train = vec![log.display().to_string()];
    let logged = count(demo::EPISODES, "episode");
    say(
        "demo",
        &format!(
            "a flawed controller tried to balance a pole on a cart for {logged}, logged in {}",
            log.display()
        ),
    );
    say("demo", "learning and judging from that log alone; the simulator only checks the answer afterwards");

    let outcome = Prepared::new(&job)?.run(&folder, args.work.threads, Some(&demo::controller))?;
    print_result(json, &outcome, || {
        format!("{}\nNext, with your own logs: offbeat train --data logs/", outcome.describe(&folder))
    })
}
