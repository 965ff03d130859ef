//! Opens the policies of a run folder or a file, and chooses one.

use std::path::{Path, PathBuf};

use offbeat_core::Result;
use offbeat_core::run::Job;
use offbeat_core::session::TRIALS;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::text::list_names;
use offbeat_policy::wording::POLICY;

use crate::files::{read_up_to, refuse};
use crate::replacement;
use crate::run_files::{entries, policy_files};
use crate::run_folder::RunFolder;

pub const MAX_POLICY_BYTES: u64 = 4 << 30;

/// Opens all policies of a run folder, or a policy file.
pub fn read_policies(path: &Path) -> Result<Vec<TrainedPolicy>> {
    let read = |file: &PathBuf| {
        let too_large =
            || refuse(file, "is too large to be a policy. Give a run folder or its policy.safetensors.");
        let bytes = read_up_to(file, MAX_POLICY_BYTES)?.ok_or_else(too_large)?;
        TrainedPolicy::from_bytes(&bytes).map_err(|error| refuse(file, error.to_string()))
    };
    if replacement::is_pending(path) {
        RunFolder::open(path)?;
    }
    policy_files(path).iter().map(read).collect()
}

/// The place of the policy with a `name`, or of the only one.
pub fn choose(path: &Path, policies: &[TrainedPolicy], name: Option<&str>) -> Result<usize> {
    let found = policies
        .iter()
        .position(|policy| if name.is_some() { policy.name() == name } else { policies.len() == 1 });
    found.ok_or_else(|| match &policies.iter().filter_map(TrainedPolicy::name).collect::<Vec<_>>()[..] {
        [] => refuse(path, format!("has one policy, without a name. Leave out {POLICY}.")),
        names => {
            refuse(path, format!("has the policies {}. Name one of them with {POLICY}.", list_names(names)))
        }
    })
}

pub fn read_policy(path: &Path, name: Option<&str>) -> Result<TrainedPolicy> {
    let mut policies = read_policies(path)?;
    Ok(policies.swap_remove(choose(path, &policies, name)?))
}

/// Has a table read as it was for the policies that `folder` holds so far.
pub fn read_as_before(job: &mut Job, folder: &Path) -> Result<()> {
    let mut folders = [folder.to_owned()].into_iter().chain(entries(&folder.join(TRIALS)));
    let policy = folders.find_map(|folder| read_policy(&folder, None).ok()).filter(|_| !job.algo.is_online());
    policy.map_or(Ok(()), |policy| job.data.resume_as(&policy))
}
