#!/bin/sh
# deb.sh PROGRAM LIBRARY DIRECTORY: packs a built xclhost and its C library for Debian, and prints the package's path.
set -eu
umask 022
program=$(realpath "$1") library=$(realpath "$2") directory=$(realpath -m "$3")
cd "$(dirname "$0")/.."

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
version=$("$program" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
glibc=$(objdump -p "$program" "$library" | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)

# put PATH COMMAND...: what the command prints becomes a file of the package.
put() {
    path=$root/$1
    shift
    mkdir -p "$(dirname "$path")"
    "$@" >"$path"
}

install -D -s "$program" "$root/usr/bin/xclhost"
scripts/install-c.sh "$library" "$root/usr"
strip --strip-unneeded "$root/usr/lib/libxclhost.so.0"
put DEBIAN/triggers echo activate-noawait ldconfig
put DEBIAN/shlibs echo "libxclhost 0 xclhost (>= $version)"
put usr/share/bash-completion/completions/xclhost "$program" completions bash
put usr/share/zsh/vendor-completions/_xclhost "$program" completions zsh
put usr/share/fish/vendor_completions.d/xclhost.fish "$program" completions fish
put usr/share/man/man1/xclhost.1 "$program" manual
gzip -9n "$root/usr/share/man/man1/xclhost.1"
put usr/share/doc/xclhost/copyright cat LICENSE-MIT - <<END

xclhost may instead be used under the Apache License 2.0, in /usr/share/common-licenses/Apache-2.0.
END
cp -R --no-preserve=mode README.md CHANGELOG.md CONTRIBUTING.md LICENSE-MIT LICENSE-APACHE docs "$root/usr/share/doc/xclhost"
# Trying the examples leaves built files beside them.
cp --parents --no-preserve=mode examples/*.rs examples/*/*.c examples/*/*.cl examples/*/*.cpp examples/*/*.py \
    examples/*/*.rs examples/*/*.txt examples/event_loop/*.yaml examples/*/Makefile "$root/usr/share/doc/xclhost"

# Debian 12 calls XRT libxrt1, later releases libxrt-alveo2, and AMD xrt.
put DEBIAN/control cat <<END
Package: xclhost
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-$(id -un)} <${DEBEMAIL:-$(id -un)@localhost}>
Section: science
Priority: optional
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: libc6 (>= $glibc), libgcc-s1, libstdc++6, libxrt-alveo2 | libxrt1 (>= 202210.2.13) | xrt, ocl-icd-libopencl1, g++
Recommends: libxrt-dev, uuid-dev, ocl-icd-opencl-dev, pocl-opencl-icd, clang, make, verilator, zlib1g-dev, unzip, python3-pip, python3-numpy, pkg-config
Description: run FPGA kernels on AMD/Xilinx Alveo cards, real or emulated
 xclhost programs cards from a YAML manifest, runs their kernels on arrays in
 files, and gives any XRT host an emulated card that needs no Vitis. This package
 has the command, and the library for C and C++.
END

mkdir -p "$directory"
package=$directory/xclhost_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package.new" >/dev/null
mv "$package.new" "$package"
echo "$package"
