# Installs the tools that tests/run needs, once, outside the checkout.

source web/toolchain.sh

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

# Prints the browser that the tests drive: OFFBEAT_CHROMIUM, one on PATH, or Debian's once it is installed.
find_chromium() {
    local name
    for name in "${OFFBEAT_CHROMIUM:-chromium}" chromium-browser google-chrome; do
        command -v "$name" && return
    done
    if has apt-get && [ "$(id -u)" = 0 ]; then
        apt-get update -qq >&2 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes chromium >/dev/null &&
            command -v chromium && return
    fi
    echo "No Chromium. Install it or Chrome, or name it in OFFBEAT_CHROMIUM." >&2
    return 1
}
