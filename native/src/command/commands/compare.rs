//! `offbeat compare`

use std::sync::Arc;

use crate::files::AtomicFile;
use crate::policies::read_policy;
use offbeat_core::Result;
use offbeat_core::judging::Design;
use offbeat_core::run::JobText;

use super::evaluate::finish;
use crate::command::cli::CompareArgs;
use crate::command::terminal::options;

pub fn run(args: &CompareArgs, json: bool) -> Result<()> {
    let policy = args.policy.as_ref().map(|path| read_policy(path, None).map(Arc::new)).transpose()?;
    let (design, later) = match args.before.is_empty() {
        true => (
            Design::Arms { column: args.arm.clone(), control: args.control.clone(), share: args.share },
            &args.data,
        ),
        false => (Design::BeforeAndAfter, &args.after),
    };
    let mut text = JobText::default();
    args.flags.apply(&mut text)?;
    text.set_list("data.train", &args.before)?;
    text.set_list("data.eval", later)?;
    let (job, report) = (text.unchecked_job()?, args.report.as_deref().map(AtomicFile::create).transpose()?);
    finish(
        &crate::compare(&design, policy.as_ref(), &job, options(None))?,
        report,
        &[&args.before[..], later].concat(),
        json,
    )
}
