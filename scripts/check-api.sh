#!/bin/sh
# Fails if the library's API has lost anything that the released commit had.
#
# cargo-semver-checks compares the two. It does not look at the types of parameters, results and
# fields, so host_tests/signatures.rs pins those.
set -eu
cd "$(dirname "$0")/.."

released=a0062baba7057076255a900b6aa6e110c212584f
# Each version reads the output of only a few releases of rustdoc. This one reads that of Rust 1.95.
tool_version=0.48.0
tool_root=${XDG_CACHE_HOME:-$HOME/.cache}/xclhost-dev/cargo-semver-checks-$tool_version
scratch=$(realpath -m "${CARGO_TARGET_DIR:-target}")/check-api

if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
    echo "The API cannot be checked: the released commit $released is not in this clone." >&2
    echo "If the clone is shallow, run: git fetch --unshallow" >&2
    exit 3
fi

PATH=$PATH:$tool_root/bin
if ! command -v cargo-semver-checks >/dev/null; then
    echo "Installing cargo-semver-checks into $tool_root, which takes a few minutes." >&2
    # It has little work to do, so it is built in the quickest way: with no optimisation and no debug information.
    CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_OPT_LEVEL=0 \
        cargo install --quiet --locked --debug --config 'profile.dev.package."*".opt-level=0' \
        --root "$tool_root" "cargo-semver-checks@$tool_version"
fi

rm -rf "$scratch/released" "$scratch/current"
mkdir -p "$scratch/released" "$scratch/current"
git archive "$released" | tar -xm -C "$scratch/released"

# section NAME FILE: the lines of one table of a Cargo.toml.
section() {
    awk -v header="[$1]" '/^\[/ { is_inside = ($0 == header); next } is_inside' "$2"
}

# cargo-semver-checks does not follow an item that is re-exported from another crate, as `Error` and
# `Xclbin` are. So it is given a copy of the library in which each of our crates that it uses is a module.
copy_as_one_crate() {
    copy=$1
    crates=$(cargo tree --locked -p xclhost --no-default-features --edges normal --prefix none |
        sed -n 's/^xclhost-\([a-z]*\) .*/\1/p' | sort -u)
    cp -RL Cargo.lock src crates "$copy"
    modules=
    section dependencies Cargo.toml >"$copy/dependencies"
    for crate in $crates; do
        section dependencies "crates/$crate/Cargo.toml" >>"$copy/dependencies"
        find "$copy/crates/$crate/src" -name '*.rs' -exec sed -i "s/\bcrate::/xclhost_$crate::/g" {} +
        # The macros that it exports are now at the root of the copy.
        echo 'pub(crate) use crate::*;' >>"$copy/crates/$crate/src/lib.rs"
        modules="$modules #[path = \"../crates/$crate/src/lib.rs\"] mod xclhost_$crate;"
    done
    for crate in $crates; do
        find "$copy" -name '*.rs' -exec sed -i "s/\bxclhost_$crate\b/crate::&/g" {} +
    done
    echo "$modules" >>"$copy/src/lib.rs"
    cat >"$copy/Cargo.toml" <<END
[package]
name = "xclhost"
autobins = false
$(section workspace.package Cargo.toml)

[dependencies]
$(grep -v -e '^xclhost-' -e 'optional = true' "$copy/dependencies" | sort -u)

[workspace.dependencies]
$(section workspace.dependencies Cargo.toml | grep -v '^xclhost-')
END
}
copy_as_one_crate "$scratch/current"
# Without this, cargo would take the released package for a member of the workspace around it.
echo '[workspace]' >>"$scratch/released/Cargo.toml"

# These are the options that cargo-semver-checks itself gives rustdoc. Running rustdoc here keeps to
# the versions in Cargo.lock, and lets the two copies share their dependencies.
for version in released current; do
    RUSTC_BOOTSTRAP=1 cargo rustdoc --quiet --lib --no-default-features \
        --manifest-path "$scratch/$version/Cargo.toml" --target-dir "$scratch/target" -- \
        -Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow
    mv "$scratch/target/doc/xclhost.json" "$scratch/$version.json"
done

# A minor release may add, but not break. Left to itself, the tool would let 0.2.0 break anything.
cargo-semver-checks semver-checks --release-type minor \
    --baseline-rustdoc "$scratch/released.json" --current-rustdoc "$scratch/current.json"
