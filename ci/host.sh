# shellcheck shell=bash
# What the scripts in this folder need from the host: packages, and upstream
# sources out of Debian's archive. They source this file from the checkout's root.

say() { printf '%s\n' "$*" >&2; }

fail() {
    say "error: $*"
    exit 1
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "run this as root, then try again: $*"
    fi
}

os_release() { sed -n "s/^$1=//p" /etc/os-release | tr -d '"'; }

need_cargo() {
    command -v cargo >/dev/null || fail "cargo is not on PATH: install Rust 1.89 or later with rustup"
}

# Installs those of the named Debian packages that are missing.
apt_install() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# pypi NAME REQUIREMENT…: a Python environment in target/tools/NAME.
pypi() {
    local folder=target/tools/$1
    shift
    [ "$(cat "$folder/wanted" 2>/dev/null)" != "$*" ] || return 0
    say "installing $*"
    rm -rf "$folder"
    /usr/bin/python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet "$@"
    echo "$*" >"$folder/wanted"
}

# For each suite, the archive whose index this script has fetched, so that many sources cost one update.
declare -A indexed_archive=()

# debian_source SUITE PACKAGE FILE [with-patches]: puts the package's upstream tarball in mirror/,
# and on request Debian's own, unless FILE is there.
# The source list and apt's state stay in a private folder, so this needs no root.
debian_source() {
    local suite=$1 package=$2 file=$3 archive only=(--tar-only)
    [ $# -lt 4 ] || only=()
    local state=$PWD/target/apt/$suite
    [ ! -f "mirror/$file" ] || return 0
    say "fetching the source package $package from Debian $suite"
    mkdir -p mirror "$state/lists/partial" "$state/parts" "$state/files"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
    for archive in $(debian_archives); do
        echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main contrib" >"$state/sources.list"
        if [ "${indexed_archive[$suite]:-}" != "$archive" ]; then
            indexed_archive[$suite]=
            "${apt[@]}" update || continue
            indexed_archive[$suite]=$archive
        fi
        if (cd "$state/files" && "${apt[@]}" source --only-source --download-only "${only[@]}" "$package" >/dev/null); then
            find "$state/files" -name "${package}_*.tar.*" ! -name '*.asc' -exec mv -t mirror/ {} +
            break
        fi
    done
    [ -f "mirror/$file" ] || fail "apt did not give $file; download it and put it in mirror/"
}

# The addresses from which this host takes Debian itself.
debian_archives() {
    # shellcheck disable=SC2016 # These are apt's fields, not the shell's.
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
        awk -v own="$(os_release VERSION_CODENAME)" \
            '$3 == "main" && ($2 == own || $2 ~ /^((old)*stable|testing|unstable|sid)$/) && !seen[$1]++ { print $1 }'
}

# debian_root SUITE: a minimal system with no compiler, in target/tools/SUITE.
debian_root() {
    local folder=target/tools/$1 archive
    [ ! -d "$folder" ] || return 0
    say "installing a minimal Debian $1"
    for archive in $(debian_archives); do
        as_root rm -rf "$folder.partial"
        # Unpacked packages are enough to run programs, and unpacking them mounts nothing.
        if as_root debootstrap --variant=minbase --foreign "$1" "$folder.partial" "$archive" >/dev/null; then
            as_root rm -rf "$folder.partial"/{dev,var}
            as_root chown -R "$(id -u)" "$folder.partial"
            mv "$folder.partial" "$folder"
            return 0
        fi
    done
    fail "debootstrap cannot get Debian $1"
}

# Fills mirror/ for the root manifest and for ci/real.
real_sources() {
    local package
    debian_source trixie rdma-core rdma-core_56.1.orig.tar.gz
    debian_source bookworm json-c json-c_0.16.orig.tar.gz with-patches
    debian_source bookworm c-ares c-ares_1.18.1.orig.tar.gz with-patches
    # The real-source workspace applies Debian's own patch series.
    for package in json-c c-ares; do
        mkdir -p "mirror/$package"
        tar -xf mirror/"$package"_*.debian.tar.xz -C "mirror/$package" --strip-components=1 debian/patches
    done
}

# Fills mirror/ for ci/libraries. A tarball's name starts with that of its source package.
corpus_sources() {
    local file files
    files=$(PYTHONPATH=ci python3 -B -m libraries.sources "$@")
    for file in $files; do
        debian_source trixie "${file%%_*}" "$file"
    done
}

# Puts the root manifest's pinned toolchains and the tests' CUDA toolkit in mirror/. A manifest with nothing else asks only conda-forge.
pinned_packages() {
    mkdir -p target/pins
    sed -n '/^\[toolchain\]/,/^$/{/^when/!p}' third_party.toml >target/pins/third_party.toml
    cp third_party.toolchain.lock target/pins/
    cargo xtask fetch --quiet --manifest target/pins/third_party.toml --mirror mirror --to mirror
    cargo xtask fetch --quiet --manifest ci/kernels/third_party.toml --mirror mirror --to mirror
}
