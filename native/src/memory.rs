//! Refuses networks that this machine has no room for, before the system would end the process over them.

use offbeat_core::run::Job;
use offbeat_core::{Error, Result};
use offbeat_data::Shape;
use offbeat_policy::text::size;
use sysinfo::System;

/// Checkpoints and the policies that are compared hold somewhat more than a training does, on top of it.
const COPIES: f64 = 2.5;
/// Any machine has room for this many bytes.
const SMALL: f64 = 1e8;

/// The bytes that this process may still take: of the machine, of its container, and by its own limits.
fn available() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    let free = Some(system.available_memory() + system.free_swap()).filter(|free| *free > 0);
    #[cfg(unix)]
    let own = [rustix::process::Resource::As, rustix::process::Resource::Data]
        .map(|kind| rustix::process::getrlimit(kind).current);
    #[cfg(not(unix))]
    let own = [None; 0];
    [free, system.cgroup_limits().map(|limits| limits.total_memory)].into_iter().chain(own).flatten().min()
}

pub fn require_room(job: &Job, log: Option<&Shape>) -> Result<()> {
    let needed = COPIES * job.network_bytes(log);
    match (needed > SMALL).then(available).flatten().filter(|free| needed > *free as f64) {
        None => Ok(()),
        Some(free) => Err(Error::Setting(
            "model.hidden".into(),
            format!(
                "these networks need about {} of memory, and {} is free. Give fewer or narrower layers, or a lower `params.batch_size`.",
                size(needed),
                size(free as f64)
            ),
        )),
    }
}
