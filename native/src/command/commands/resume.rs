//! `offbeat resume`

use offbeat_core::Result;

use super::train::finish;
use crate::Options;
use crate::command::cli::ResumeArgs;
use crate::command::terminal::options;
use crate::start::{Resumption, resume};

pub fn run(args: &ResumeArgs, json: bool) -> Result<()> {
    let asked = Resumption {
        steps: args.steps,
        trials: args.trials,
        previous: args.previous,
        device: args.device.clone(),
        ..Resumption::default()
    };
    let options = Options {
        checkpoint_every: args.saving.checkpoint_every,
        cluster: args.cluster.named()?,
        ..options(args.threads)
    };
    finish(|options| resume(&args.folder, &asked, options), options, json)
}
