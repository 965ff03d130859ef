# Builds the Python package's wheel for each system, with the page inside, and tries it there.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  page:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && web/build --webgpu
      - uses: actions/upload-artifact@v4
        with: { name: page, path: native/page }

  wheel:
    needs: page
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: page, path: native/page }
      - uses: actions/setup-python@v5
        with: { python-version: "3.10" }
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: stable
          manylinux: "2_28"
          args: --release --out wheels
      - run: pip install wheels/*.whl && python tests/python/installed.py && offbeat demo
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: wheels
