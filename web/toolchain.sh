# Puts what builds the page on PATH, installing it once, outside the checkout. Source it from the root.

tools="${OFFBEAT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/offbeat}"
wasm_rust_version=1.96
trunk_version=0.21.14

has() { command -v "$1" >/dev/null; }

from_conda_forge() {
    micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}" >&2
}

# These tools run for seconds, so they are built for a short wait and not for speed. A registry's mirror
# may lack a version that their lock files name.
from_crates_io() {
    local install=(env CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=false cargo install --root)
    "${install[@]}" "$@" --locked >&2 || "${install[@]}" "$@" >&2
}

has_wasm_target() {
    [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]
}

# The usual Rust if rustup can add the wasm32 target to it, or else conda-forge's. rustup can hang where
# its server is out of reach, so it gets a minute.
use_wasm_rust() {
    local folder="$tools/wasm-toolchain"
    local target="$folder/lib/rustlib/wasm32-unknown-unknown"
    if ! has_wasm_target && [ ! -d "$target" ]; then
        perl -e 'alarm 60; exec @ARGV' rustup target add wasm32-unknown-unknown || true
    fi
    if has_wasm_target; then
        return
    fi
    if [ ! -d "$target" ]; then
        if ! has micromamba; then
            echo "No wasm32 target. Run 'rustup target add wasm32-unknown-unknown', or install micromamba." >&2
            return 1
        fi
        from_conda_forge "$folder" "rust=$wasm_rust_version" "rust-std-wasm32-unknown-unknown=$wasm_rust_version"
    fi
    PATH="$folder/bin:$PATH"
}

use_trunk() {
    PATH="$tools/trunk/bin:$PATH"
    if [ "$(trunk --version 2>/dev/null)" != "trunk $trunk_version" ]; then
        { has micromamba && from_conda_forge "$tools/trunk" "trunk=$trunk_version"; } ||
            from_crates_io "$tools/trunk" trunk --version "$trunk_version"
    fi
}

# The command must be of the very version that the page is built with.
use_wasm_bindgen() {
    local version
    version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/^version = "\(.*\)"$/\1/p;}' Cargo.lock)
    PATH="$tools/wasm-bindgen/bin:$PATH"
    if [ "$(wasm-bindgen --version 2>/dev/null)" != "wasm-bindgen $version" ]; then
        # Nearly all of its time goes to reading and writing the module.
        from_crates_io "$tools/wasm-bindgen" wasm-bindgen-cli --version "$version" --bin wasm-bindgen \
            --config=profile.release.package.{walrus,wasmparser,wasm-encoder}.opt-level=1
    fi
}
