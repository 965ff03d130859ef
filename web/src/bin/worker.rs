//! The worker that trains on the CPU.

use offbeat_core::run::DeviceChoice;

fn main() {
    offbeat_web::worker::start(async { DeviceChoice::Cpu.open() });
}
