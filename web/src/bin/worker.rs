//! The worker that trains on the CPU.

use offbeat_learn::nn::Device;

fn main() {
    offbeat_web::worker::start(async { Ok((Device::flex(), "cpu")) });
}
