#!/bin/sh
# Installs xclhost from its .crate and from git, and uses each away from the checkout, as a user with
# no rights. Then builds a program on the library alone. It needs root, and tests what is committed.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR="$target/test-release"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cp -R examples/fir "$scratch/read-only"

# use ROOT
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

cargo package --locked --no-verify
tar -xf "$CARGO_TARGET_DIR"/package/xclhost-*.crate -C "$scratch"
mv "$scratch"/xclhost-* "$scratch/source"
cargo install --locked --path "$scratch/source" --root "$scratch/crate"

cargo new --vcs none "$scratch/user"
cp examples/vector_mult.rs "$scratch/user/src/main.rs"
echo 'xclhost = { path = "../source", default-features = false }' >>"$scratch/user/Cargo.toml"
cargo build --manifest-path "$scratch/user/Cargo.toml"
if grep -E '^name = "(clap|prost|zip)"' "$scratch/user/Cargo.lock"; then
    echo "The library alone depends on what only the command needs." >&2
    exit 1
fi
rm -r "$scratch/source"
use "$scratch/crate"

cargo install --locked --git "file://$checkout" --rev "$(git rev-parse HEAD)" --root "$scratch/git"
use "$scratch/git"
