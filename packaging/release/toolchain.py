"""Installs the release's compiler and libraries from conda-forge."""

import hashlib
import os
import shutil
from pathlib import Path

from steps import ARCH, GLIBC, ReleaseError, output_of, say

PLATFORM = "linux-64" if ARCH == "x86_64" else f"linux-{ARCH}"

PACKAGES = [
    # The library needs only what GCC 12's C++ library has, but the newest one goes along, since
    # users' programs load it too.
    f"gxx_impl_{PLATFORM}=12.4.0", "libstdcxx=16.2.0", "libgcc=16.2.0",
    f"sysroot_{PLATFORM}={GLIBC}", f"binutils_impl_{PLATFORM}=2.46.1",
    "cmake=3.31.8", "ninja=1.13.2", "pkgconf=2.5.1", "patchelf=0.17.2",
    "libprotobuf=3.21.12",  # For protoc.
    "cereal=1.3.2", "cli11=2.3.2", "cpp-httplib=0.18.7", "cppzmq=4.10.0", "eigen=3.4.0",
    "fmt=12.1.0", "libboost-headers=1.82.0", "nlohmann_json=3.12.0", "spdlog=1.17.0",
    "libsodium=1.0.18", "libsqlite=3.54.1", "libutf8proc=2.11.3", "nlopt=2.7.1", "yaml-cpp=0.8.0",
    "elfutils=0.194", "bzip2=1.0.8", "liblzma=5.8.3", "libzlib=1.3.2", "zstd=1.5.7",
    "re2=2023.03.02",  # The last without Abseil's many libraries.
    "zeromq[version=4.3.5,build_number=1]",  # The last without Kerberos and OpenSSL.
]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tuned" / "release"


def install(name: str, packages: list[str]) -> Path:
    """The folder of an environment with exactly these packages. It is kept for the next time."""
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    prefix = cache_folder() / f"{name}-{digest}"
    if (prefix / "complete").exists():
        return prefix
    if shutil.which("micromamba") is None:
        raise ReleaseError("micromamba is not on PATH. It installs the compiler and the libraries.")
    say(f"installing from conda-forge into {prefix}")
    shutil.rmtree(prefix, ignore_errors=True)
    output_of("micromamba", "create", "--yes", "--prefix", prefix, "--override-channels",
              "--channel", "conda-forge", *packages)
    (prefix / "complete").touch()
    return prefix


def tool(prefix: Path, name: str) -> Path:
    """The path of a compiler or one of the binutils."""
    return prefix / "bin" / f"{ARCH}-conda-linux-gnu-{name}"
