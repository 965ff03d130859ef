//! The worker that trains on WebGPU. It is several times as large, so the page loads it only to use it.

fn main() {
    offbeat_web::worker::start(async { Ok((offbeat_learn::nn::open_wgpu().await?, "wgpu")) });
}
