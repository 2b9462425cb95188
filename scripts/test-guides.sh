#!/bin/sh
# test-guides.sh LIBRARY [ARGUMENT...]: installs the wheel and the C library LIBRARY as the guides tell a user to, and
# runs guides.py with the arguments.
set -eu
library=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv --without-pip "$scratch/venv"
"$target/python-tools/bin/pip" --python "$scratch/venv/bin/python" install --quiet --no-compile \
    "$target"/wheels/xclhost-*.whl pytest hls4ml==1.3.1
scripts/install-c.sh "$library" "$scratch/prefix"

# The developer's own settings would change what is printed.
unset XCL_EMULATION_MODE EMCONFIG_PATH XILINX_VITIS PYTHONPATH RUST_LOG CXX MAKEFLAGS MAKELEVEL TARGET PLATFORM
export PATH="$scratch/venv/bin:$PATH" PKG_CONFIG_PATH="$scratch/prefix/lib/pkgconfig" COLUMNS=80
export LD_LIBRARY_PATH="$scratch/prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
python3 scripts/guides.py "$@"
