//! One file for each command.

pub mod act;
mod advise;
pub mod cache;
pub mod compare;
pub mod completions;
pub mod demo;
pub mod evaluate;
pub mod export;
pub mod inspect;
pub mod resume;
pub mod rollout;
pub mod serve;
pub mod train;
pub mod trial;
pub mod tune;
