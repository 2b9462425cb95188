#!/bin/sh
# Runs a command on XRT 2.25, whatever XRT the machine has.
#
# That XRT needs a newer glibc than Debian 12's. So this makes a Debian 13 root once, and lays its
# /usr and /etc over the machine's in a mount namespace. Everything else stays where it is.
set -eu

packages='libxrt2/trixie-backports libxrt-alveo2/trixie-backports libxrt-utils/trixie-backports
    libxrt-dev/trixie-backports uuid-dev ocl-icd-opencl-dev pocl-opencl-icd g++ clang make mount ca-certificates
    verilator zlib1g-dev unzip'
root=${XDG_CACHE_HOME:-$HOME/.cache}/xclhost-dev/trixie-$(echo "$packages" | cksum | cut -d ' ' -f 1)

if [ "$(id -u)" -ne 0 ]; then
    echo "This needs root, to make a Debian root and mount it. Run it with sudo." >&2
    exit 3
fi

if [ ! -d "$root" ]; then
    # shellcheck disable=SC2016 # The format is apt's.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    : "${mirror:?there is no Debian mirror among the sources of apt; run apt-get update}"
    mkdir -p "$(dirname "$root")"
    draft=$(mktemp -d "$root.XXXXXX")
    trap 'rm -rf --one-file-system "$draft"' EXIT
    # shellcheck disable=SC2086 # The list is split on purpose.
    mmdebstrap --quiet --variant=apt --include="$(printf '%s,' $packages)" trixie "$draft" \
        "deb $mirror trixie main" "deb $mirror trixie-backports main" >&2
    chmod 755 "$draft"
    # Another run may have made it meanwhile.
    mv -T "$draft" "$root" || test -d "$root"
    rm -rf --one-file-system "$draft"
fi

# shellcheck disable=SC2016 # The inner shell expands these.
exec env -u XILINX_XRT unshare --mount sh -ec \
    'mount --bind "$0/etc" /etc; mount --bind "$0/usr" /usr; exec "$@"' "$root" "$@"
