//! The `offbeat` command.

/// Training frees and takes buffers of the same sizes at every update, and mimalloc keeps them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    offbeat::command::main(std::env::args_os(), None).into()
}
