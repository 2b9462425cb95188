#!/bin/sh
# Installs xclhost from its .crate files and from git, and uses each away from the checkout, as a user
# with no rights. Then builds a program on the library alone. It needs root, and tests what is committed.
#
# test-release.sh [PROFILE]: the cargo profile is `release` unless another is given.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
profile=${1:-release}
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR="$target/test-release"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cp -R examples/fir "$scratch/read-only"

# use ROOT: builds and runs a kernel with the xclhost that is installed under ROOT.
use() {
    home="$1/home with a space"
    install -d -o 65534 "$home"
    # shellcheck disable=SC2016 # The inner shell expands these.
    env -i -C "$scratch/read-only" PATH="$1/bin:/usr/bin:/bin" HOME="$home" \
        setpriv --reuid=65534 --regid=65534 --clear-groups sh -ec '
        xclhost validate --device card
        xclhost build fir.cpp --kernel fir -o "$HOME/fir.xclbin"
        xclhost run fir --xclbin "$HOME/fir.xclbin" samples=samples.txt filter=lowpass.txt:i16 n=64 --expect filtered=golden.txt
        xclhost emulate -- xclhost devices | grep "emulated card 0"'
}

make crates
mkdir "$scratch/packages"
cp "$CARGO_TARGET_DIR"/package/*.crate scripts/install-crates.sh "$scratch/packages"
(cd "$scratch/packages" && ./install-crates.sh . --profile "$profile" --root "$scratch/crate")
use "$scratch/crate"

# Cargo never looks for changes in a checkout of its own, so it would install what an earlier run built from another commit.
for crate in crates/*; do
    cargo clean --quiet --profile "$profile" --package xclhost --package "xclhost-${crate#crates/}"
done
cargo install --locked --git "file://$checkout" --rev "$(git rev-parse HEAD)" --profile "$profile" --root "$scratch/git"
use "$scratch/git"

# A program that uses only the library, built from the packages.
cargo new --vcs none "$scratch/user"
cp examples/vector_mult.rs "$scratch/user/src/main.rs"
version=$("$scratch/crate/bin/xclhost" --version | cut -d ' ' -f 2)
for name in xclhost xclhost-base xclhost-xclbin; do
    tar -xf "$scratch/packages/$name-$version.crate" -C "$scratch"
done
cat >>"$scratch/user/Cargo.toml" <<END
xclhost = { path = "../xclhost-$version", default-features = false }

[patch.crates-io]
xclhost-base = { path = "../xclhost-base-$version" }
xclhost-xclbin = { path = "../xclhost-xclbin-$version" }
END
cargo build --manifest-path "$scratch/user/Cargo.toml"
if grep -E '^name = "(clap|prost|zip|xclhost-toolchain|xclhost-emulator)"' "$scratch/user/Cargo.lock"; then
    echo "The library alone depends on what only the command needs." >&2
    exit 1
fi
