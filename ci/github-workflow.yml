# A workflow for a project that uses underpin. Copy it to .github/workflows/.
#
# `--locked` needs a record for the runner's own toolchain. Run `cargo xtask lock` with that
# toolchain and commit third_party.lock. A hosted runner's compiler changes with its image; to
# keep it still, pin one in `[toolchain]`.
name: native

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the build tools
        run: sudo apt-get update && sudo apt-get install -y cmake ninja-build pkg-config
      # An older cache is safe to start from: each entry is found by a key of all its inputs.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/underpin/v1/downloads
            ~/.cache/underpin/v1/store
            ~/.cargo/registry/cache
          key: underpin-${{ runner.arch }}-${{ hashFiles('third_party.toml', 'third_party.lock', 'patches/**', 'Cargo.lock') }}
          restore-keys: underpin-${{ runner.arch }}-
      - name: Build as the lock files record
        run: cargo xtask build --platform all --locked
      - name: Audit the prefix
        run: cargo xtask audit
      - name: Write the CycloneDX bill of materials
        run: cargo xtask sbom --platform all --output sbom.cdx.json
      - name: Write the SPDX bill of materials
        run: cargo xtask sbom --platform all --format spdx --output sbom.spdx.json
      - uses: actions/upload-artifact@v4
        with:
          name: sbom
          path: sbom.*.json

  repro:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the build tools
        run: sudo apt-get update && sudo apt-get install -y cmake ninja-build pkg-config
      - name: Build twice and compare
        run: cargo xtask repro --platform all
        env:
          TMPDIR: ${{ runner.temp }}
      - name: Keep both results when they differ
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: repro
          path: |
            ${{ runner.temp }}/underpin-repro-*/first
            ${{ runner.temp }}/underpin-repro-*/second
