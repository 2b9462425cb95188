#!/bin/sh
# Installs what `make run` needs, or with `test`, `lint`, `wheel`, `guides` or `xrt-2.25`, what those need besides.
# It does nothing when all is there, and off Debian it only says what is missing.
set -eu

packages=
descriptions=

# need PACKAGES DESCRIPTION TEST...
need() {
    package=$1 description=$2
    shift 2
    if ! "$@" >/dev/null 2>&1; then
        packages="$packages $package"
        descriptions="$descriptions
  - $description"
    fi
}

any_file() {
    for file; do
        if [ -e "$file" ]; then return 0; fi
    done
    return 1
}

has_library() {
    any_file "${XILINX_XRT:-/opt/xilinx/xrt}/lib/$1" /usr/lib/*-linux-gnu/"$1" /usr/lib64/"$1" /usr/lib/"$1" /usr/local/lib/"$1"
}

# Installs the tools that come from PyPI, at fixed versions, in a virtual environment under target/.
install_python_tools() {
    case $1 in
    lint) tools="ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 pytest==9.2.0" ;;
    wheel) tools="maturin==1.17.1 pip>=22.3" ;;
    *) return ;;
    esac
    venv=${CARGO_TARGET_DIR:-$(dirname "$0")/../target}/python-tools
    if [ "$(cat "$venv/$1.txt" 2>/dev/null)" != "$tools" ]; then
        [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
        # shellcheck disable=SC2086 # The list is split on purpose.
        "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile $tools
        echo "$tools" >"$venv/$1.txt"
    fi
}

if [ "${1:-}" = lint ] || [ "${1:-}" = wheel ]; then
    need python3-venv "Python, with its venv module" python3 -c 'import venv, ensurepip'
fi
if [ "${1:-}" = wheel ]; then
    need binutils "strip, from binutils" command -v strip
elif [ "${1:-}" = lint ]; then
    need shellcheck "ShellCheck" command -v shellcheck
    need clang-format "clang-format" command -v clang-format
    need verilator "Verilator 5" command -v verilator
    need cppcheck "Cppcheck" command -v cppcheck
elif [ "${1:-}" = test ]; then
    need "python3-yaml python3-jsonschema python3-numpy" "Python with PyYAML, jsonschema and NumPy" \
        /usr/bin/python3 -c 'import yaml, jsonschema, numpy'
    need "slurmctld slurmd slurm-client munge" "Slurm and MUNGE" ls /usr/sbin/slurmctld /usr/sbin/slurmd /usr/sbin/munged
    need cmake "CMake" command -v cmake
    need pkg-config "pkg-config" command -v pkg-config
    need gdb "gdb" command -v gdb
    need llvm "llvm-cov" command -v llvm-cov
    need libclang-rt-dev "clang's runtime for coverage" any_file "$(clang -print-runtime-dir 2>/dev/null)"/libclang_rt.profile*
    need gtkwave "GTKWave's fst2vcd, which reads waveforms" command -v fst2vcd
elif [ "${1:-}" = guides ]; then
    need pkg-config "pkg-config" command -v pkg-config
    need git "git" command -v git
elif [ "${1:-}" = xrt-2.25 ]; then
    need mmdebstrap "mmdebstrap" command -v mmdebstrap
else
    need g++ "a C++ compiler" command -v "${CXX:-c++}"
    # Debian's newer XRT keeps emulation in a package of its own.
    if has_library libxrt_core.so.2; then xrt=libxrt-alveo2; else xrt=libxrt1; fi
    need "$xrt" "XRT 2.13 or later, with its emulation libraries" has_library libxrt_swemu.so.2
    need libxrt-dev "XRT's headers" any_file "${XILINX_XRT:-/opt/xilinx/xrt}/include/xrt.h" /usr/include/xrt/xrt.h /usr/include/xrt/xrt_kernel.h
    need clang "clang, for kernels in OpenCL C" command -v clang
    need verilator "Verilator 5, for kernels in RTL" command -v verilator
    need zlib1g-dev "zlib's headers, for Verilator's waveforms" any_file /usr/include/zlib.h
    need unzip "unzip, which XRT runs in hw_emu" command -v unzip
    need python3-pip "pip, which fetches AMD's ap_int.h" python3 -m pip --version
    need uuid-dev "libuuid's headers, which XRT's include" any_file /usr/include/uuid/uuid.h
    need ocl-icd-libopencl1 "the OpenCL ICD loader (ocl-icd)" has_library libOpenCL.so.1
    need ocl-icd-opencl-dev "the ICD loader's development files" has_library libOpenCL.so
    need opencl-c-headers "the OpenCL headers" any_file /usr/include/CL/cl.h
    need pocl-opencl-icd "PoCL, an OpenCL driver for the CPU" any_file /etc/OpenCL/vendors/pocl*.icd
fi

if ! command -v "${CARGO:-cargo}" >/dev/null; then
    echo "Rust is missing. Install version 1.89 or later, with rustup." >&2
    exit 3
fi
if [ -z "$packages" ]; then
    install_python_tools "${1:-}"
    exit 0
fi

as_root=
if [ "$(id -u)" -ne 0 ]; then as_root=sudo; fi
if ! command -v apt-get >/dev/null || ! command -v "${as_root:-env}" >/dev/null; then
    echo "Install these, and run make again:$descriptions" >&2
    echo "Debian calls them:$packages" >&2
    exit 3
fi

echo "Installing:$packages" >&2
# One unreachable repository need not stop the packages that come from the others.
$as_root apt-get update -qq || true
# shellcheck disable=SC2086 # The list is split on purpose.
if ! $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages; then
    echo "apt-get failed. Install these another way, and run make again:$descriptions" >&2
    exit 3
fi
install_python_tools "${1:-}"
