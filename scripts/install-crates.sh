#!/bin/sh
# install-crates.sh DIRECTORY [OPTION...]: installs xclhost from the .crate files in DIRECTORY, which
# `make crates` made. The options go to `cargo install`. It needs no checkout.
#
# The packages look for each other in the registry, so this tells cargo where they are instead.
set -eu
packages=${1:?give the directory of the .crate files}
shift

sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT
for package in "$packages"/xclhost*.crate; do
    tar -xf "$package" -C "$sources"
done

main=$(find "$sources" -maxdepth 1 -name 'xclhost-[0-9]*')
if [ ! -d "$main" ]; then
    echo "$packages must hold the packages of exactly one version of xclhost." >&2
    exit 2
fi
version=${main##*/xclhost-}
ours=$(sed -n 's/^name = "\(xclhost-.*\)"$/\1/p' "$main/Cargo.lock")
echo '[patch.crates-io]' >>"$main/Cargo.toml"
for name in $ours; do
    echo "$name = { path = \"../$name-$version\" }" >>"$main/Cargo.toml"
done

# This records the new places of our crates in Cargo.lock, and keeps the versions of all others.
cargo update --quiet --workspace --manifest-path "$main/Cargo.toml"
cargo install --locked --path "$main" "$@"
