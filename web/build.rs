//! Leaves function names, a large part of a wasm file, out of it. Cargo's `strip` would also remove
//! the list of features, which wasm-bindgen needs.

fn main() {
    if std::env::var("TARGET").is_ok_and(|target| target.starts_with("wasm32")) {
        println!("cargo::rustc-link-arg-bins=--strip-all");
        println!("cargo::rustc-link-arg-bins=--keep-section=target_features");
        // An unoptimised WebGPU worker overflows the usual 1 MB.
        println!("cargo::rustc-link-arg-bin=worker-webgpu=-zstack-size=4194304");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
