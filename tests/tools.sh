# Installs the tools that tests/run needs, once, outside the checkout.

source web/toolchain.sh

need_rust_linters() {
    { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
}

# Prints the interpreter of an environment that has tests/python/requirements-$1.txt. Any further
# arguments are the command that installs a list of packages.
python_with() {
    local folder="$tools/$1" requirements="tests/python/requirements-$1.txt" install=("${@:2}")
    [ $# -gt 1 ] || install=("$folder/bin/python" -m pip install)
    if ! cmp -s "$requirements" "$folder/installed.txt"; then
        python3 -m venv "$folder" >&2 &&
            "${install[@]}" --quiet -r "$requirements" >&2 &&
            cp "$requirements" "$folder/installed.txt" || return 1
    fi
    echo "$folder/bin/python"
}

# The same for a peer. Each needs PyTorch, whose gigabytes uv stores only once.
peer_python() {
    local uv
    uv=$(python_with uv) && python_with "$1" "$uv" -m uv --system-certs pip install --python "$tools/$1/bin/python"
}

from_debian() {
    has apt-get && [ "$(id -u)" = 0 ] && apt-get update -qq >&2 &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes "$@" >/dev/null
}

# Without a GPU, wgpu needs Mesa's software device on Linux.
need_vulkan() {
    [ "$(uname)" != Linux ] || compgen -G '/usr/share/vulkan/icd.d/lvp*' >/dev/null ||
        from_debian mesa-vulkan-drivers || echo "If there is no GPU, install Mesa's Vulkan drivers." >&2
}

# Prints the browser that the tests drive: OFFBEAT_CHROMIUM, one on PATH, or Debian's once it is installed.
find_chromium() {
    local name
    for name in "${OFFBEAT_CHROMIUM:-chromium}" chromium-browser google-chrome; do
        command -v "$name" && return
    done
    from_debian chromium && command -v chromium && return
    echo "No Chromium. Install it or Chrome, or name it in OFFBEAT_CHROMIUM." >&2
    return 1
}

# The same for Firefox. Its tests drag files from a GTK window, on a display of their own.
find_firefox() {
    local name
    [ "$(uname)" = Linux ] || return 0
    { has Xvfb && has xdotool && /usr/bin/python3 -c 'import gi; gi.require_version("Gtk", "3.0")'; } 2>/dev/null ||
        from_debian xvfb xdotool python3-gi gir1.2-gtk-3.0 || echo "Install Xvfb, xdotool and PyGObject for GTK 3." >&2
    for name in "${OFFBEAT_FIREFOX:-firefox-esr}" firefox; do
        command -v "$name" && return
    done
    from_debian firefox-esr && command -v firefox-esr && return
    echo "No Firefox. Install it, or name it in OFFBEAT_FIREFOX." >&2
    return 1
}

# Prints the script that checks a page's accessibility.
find_axe() {
    local version=4.14.1
    local folder="$tools/axe-$version"
    [ -d "$folder/node_modules" ] || npm install --silent --ignore-scripts --prefix "$folder" "axe-core@$version" >&2 || return 1
    echo "$folder/node_modules/axe-core/axe.min.js"
}
