# Installs the tools that tests/run needs, once, outside the checkout.

tools="${OFFBEAT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/offbeat}"
wasm_rust_version=1.96

need_rust_linters() {
    { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
}

# Prints the interpreter of an environment that has tests/python/requirements-$1.txt.
python_with() {
    local folder="$tools/$1" requirements="tests/python/requirements-$1.txt"
    if ! cmp -s "$requirements" "$folder/installed.txt"; then
        python3 -m venv "$folder" >&2 &&
            "$folder/bin/python" -m pip install --quiet -r "$requirements" >&2 &&
            cp "$requirements" "$folder/installed.txt" || return 1
    fi
    echo "$folder/bin/python"
}

has_wasm_target() {
    [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]
}

# Runs cargo with a toolchain that has the wasm32 target: the usual one if rustup can add the target,
# or else conda-forge's. rustup can hang where its server is out of reach, so it gets a minute.
wasm_cargo() {
    local folder="$tools/wasm-toolchain"
    local target="$folder/lib/rustlib/wasm32-unknown-unknown"
    if ! has_wasm_target && [ ! -d "$target" ]; then
        perl -e 'alarm 60; exec @ARGV' rustup target add wasm32-unknown-unknown || true
    fi
    if has_wasm_target; then
        cargo "$@"
        return
    fi
    if [ ! -d "$target" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "No wasm32 target. Run 'rustup target add wasm32-unknown-unknown', or install micromamba." >&2
            return 1
        fi
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge \
            "rust=$wasm_rust_version" "rust-std-wasm32-unknown-unknown=$wasm_rust_version"
    fi
    PATH="$folder/bin:$PATH" "$folder/bin/cargo" "$@"
}
