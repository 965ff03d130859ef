//! The worker that reads logs and trains, and what it and the page say to each other.

pub mod client;
pub mod controls;
pub mod protocol;
pub mod worker;

/// Since 1970.
pub fn seconds() -> f64 {
    js_sys::Date::now() / 1000.0
}
