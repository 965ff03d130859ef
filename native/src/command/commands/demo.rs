//! `offbeat demo`

use crate::Run;
use crate::files::refuse;
use crate::job_file::read_job;
use offbeat_core::Result;
use offbeat_core::run::{Demo, Job};
use offbeat_core::session::{JOB_FILE, Storage};
use offbeat_learn::algo::AlgoName;
use offbeat_policy::text::count;

use crate::command::cli::DemoArgs;
use crate::command::describe;
use crate::command::terminal::{options, print_result, say};

const LOG_FILE: &str = "log.json";

pub fn run(args: &DemoArgs, json: bool) -> Result<()> {
    if let Some(folder) =
        args.output.out.as_deref().filter(|out| args.output.overwrite && out.join(LOG_FILE).exists())
    {
        let is_demo =
            |job: Job| job.env.is_some() && job.data.train.iter().any(|log| log.ends_with(LOG_FILE));
        if !read_job(&folder.join(JOB_FILE)).and_then(|text| text.unchecked_job()).is_ok_and(is_demo) {
            return Err(refuse(
                &folder.join(LOG_FILE),
                "is not that of a demo, and --overwrite would replace it. Give another --out.",
            ));
        }
    }
    let folder = args.output.claim("demo")?;
    let demo = Demo::ALL.into_iter().find(|demo| demo.name() == args.env).unwrap_or(Demo::CartPole);
    // One quick algorithm, since a first look should take seconds.
    let mut job = Job {
        algo: AlgoName::Marwil,
        env: Some(demo.env()),
        seed: args.work.seed.unwrap_or(0),
        ..Job::default()
    };
    let log = folder.path.join(LOG_FILE);
    folder.write(LOG_FILE, demo.log(job.seed)?.as_bytes())?;
    job.data.train = vec![log.display().to_string()];
    let logged = count(demo.episodes(), "episode");
    say(
        "demo",
        &format!(
            "a flawed controller tried to {} for {logged}, logged in {}",
            demo.task(),
            folder.home.join(LOG_FILE).display()
        ),
    );
    say("demo", "learning and judging from that log alone; the simulator only checks the answer afterwards");

    let finished = Run::of_demo(&job, Some(demo), options(args.work.threads))?.finish(Some(folder))?;
    print_result(json, &finished, || {
        format!("{}\nNext, with your own logs: offbeat train --data logs/", describe::run(&finished))
    })
}
