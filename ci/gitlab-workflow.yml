# A pipeline for a project that uses underpin. Copy it to .gitlab-ci.yml.
#
# It expects `[toolchain]` in third_party.toml, so it installs nothing and needs no sudo. Commit
# third_party.toolchain.lock, third_party.lock and Cargo.lock. Pin a release of underpin with
# `cargo xtask init --repin --release URL`, or the first run compiles underpin.
variables:
  # GitLab keeps only what lies inside the project's folder.
  UNDERPIN_CACHE_DIR: $CI_PROJECT_DIR/.underpin-cache

default:
  image: rust:1.95.0-bookworm
  # An older cache is safe to start from: each entry is found by a key of all its inputs.
  cache:
    key: underpin
    paths:
      - .underpin-cache/v1/engines
      - .underpin-cache/v1/downloads
      - .underpin-cache/v1/store

build:
  script:
    - cargo --locked xtask build --platform all --locked
    - cargo --locked xtask audit
    - cargo --locked xtask sbom --platform all --output sbom.cdx.json
    - cargo --locked xtask sbom --platform all --format spdx --output sbom.spdx.json
  - cargo --locked xtask package --platform all --locked --format tar.gz,src --dist dist
  artifacts:
    paths: [sbom.cdx.json, sbom.spdx.json, dist]

# A job of its own, so that no build script can use the identity that signs.
sign:
  needs: [build]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  image: alpine:3.23
  cache: []
  id_tokens:
    SIGSTORE_ID_TOKEN:
      aud: sigstore
  script:
    - apk add cosign
    - cosign attest-blob --yes --statement dist/*.intoto.json --bundle provenance.sigstore.json
  artifacts:
    paths: [provenance.sigstore.json]

repro:
  script:
    - cargo --locked xtask repro --platform all
  after_script:
    - find /tmp -maxdepth 1 -name 'underpin-repro-*' -exec mv {} . ';'
  artifacts:
    when: on_failure
    paths: [underpin-repro-*/first, underpin-repro-*/second]
