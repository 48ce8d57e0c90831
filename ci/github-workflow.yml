# A workflow for a project that uses underpin. Copy it to .github/workflows/.
#
# It expects `[toolchain]` in third_party.toml, so it installs nothing and needs no sudo. Commit
# third_party.toolchain.lock, third_party.lock and Cargo.lock. Pin a release of underpin with
# `cargo xtask init --repin --release URL`, or the first run compiles underpin.
name: native

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  UNDERPIN_CACHE_DIR: /tmp/underpin

jobs:
  build:
    runs-on: ubuntu-24.04
    container: rust:1.95.0-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # An older cache is safe to start from: each entry is found by a key of all its inputs.
      - uses: actions/cache@v5
        with:
          path: |
            /tmp/underpin/v1/engines
            /tmp/underpin/v1/downloads
            /tmp/underpin/v1/store
            /usr/local/cargo/registry/cache
            /usr/local/cargo/git/db
          key: underpin-${{ runner.arch }}-${{ hashFiles('third_party*', 'xtask/underpin.toml', 'patches/**', 'Cargo.lock') }}
          restore-keys: underpin-${{ runner.arch }}-
      - name: Build as the lock files record
        run: cargo --locked xtask build --platform all --locked
      - name: Audit the prefix
        run: cargo --locked xtask audit
      - name: Write the CycloneDX bill of materials
        run: cargo --locked xtask sbom --platform all --output sbom.cdx.json
      - name: Write the SPDX bill of materials
        run: cargo --locked xtask sbom --platform all --format spdx --output sbom.spdx.json
      - uses: actions/upload-artifact@v7
        with:
          name: sbom
          path: sbom.*.json
      - name: Write the packages, their sources and their provenance
        run: cargo --locked xtask package --platform all --locked --format tar.gz,src --dist dist
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist

  # A job of its own, so that no build script can use the identity that signs.
  sign:
    needs: build
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: packages
      - uses: sigstore/cosign-installer@v4.0.0
      - name: Sign the provenance statement
        run: cosign attest-blob --yes --statement ./*.intoto.json --bundle provenance.sigstore.json
      - uses: actions/upload-artifact@v7
        with:
          name: provenance
          path: provenance.sigstore.json

  repro:
    runs-on: ubuntu-24.04
    container: rust:1.95.0-bookworm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/cache/restore@v5
        with:
          path: |
            /tmp/underpin/v1/engines
            /tmp/underpin/v1/downloads
            /tmp/underpin/v1/store
            /usr/local/cargo/registry/cache
            /usr/local/cargo/git/db
          key: underpin-${{ runner.arch }}-
          restore-keys: underpin-${{ runner.arch }}-
      - name: Build twice and compare
        run: cargo --locked xtask repro --platform all
      - name: Keep both results when they differ
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: repro
          path: |
            /tmp/underpin-repro-*/first
            /tmp/underpin-repro-*/second
