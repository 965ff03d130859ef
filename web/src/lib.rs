//! The worker that reads logs and trains, and what it and the page say to each other.

pub mod client;
pub mod protocol;
pub mod worker;
