"""Compiles tuned and installs it in a folder: for any Linux, or with this machine's libraries."""

import os
import shutil
from pathlib import Path

import sources
from steps import ROOT, ReleaseError, output_of, run
from toolchain import tool

# These would bring in the headers, libraries or processor of the machine that builds.
LOCAL_VARIABLES = {
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH",
    "CMAKE_TOOLCHAIN_FILE", "CONDA_PREFIX", "DESTDIR"}


class ConfigureError(ReleaseError):
    """CMake has refused this machine, mostly for lack of a library."""


def install(cmake: Path, build: Path, tree: Path, settings: dict[str, object],
            env: dict[str, str]) -> None:
    settings = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_CXX_FLAGS_RELEASE": "-O2",
                "CMAKE_INSTALL_LIBDIR": "lib", **settings}
    if shutil.which("ccache"):
        settings["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
        env = {**env, "CCACHE_BASEDIR": str(ROOT), "CCACHE_DEPEND": "1", "CCACHE_SLOPPINESS":
               "pch_defines,time_macros,include_file_mtime,include_file_ctime"}
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    try:
        output_of(cmake, "-S", ROOT, "-B", build,
                  *(f"-D{name}={value}" for name, value in settings.items()), env=env)
    except ReleaseError as error:
        raise ConfigureError(error) from error
    run(cmake, "--build", build, "--parallel", jobs, env=env)
    shutil.rmtree(tree, ignore_errors=True)
    output_of(cmake, "--install", build, "--prefix", tree, "--strip", env=env)


def install_portable(toolchain: Path, tree: Path) -> None:
    env = {name: value for name, value in os.environ.items() if name not in LOCAL_VARIABLES}
    env["PKG_CONFIG_LIBDIR"] = f"{toolchain}/lib/pkgconfig"
    # A build folder cannot change its compiler.
    install(toolchain / "bin/cmake", ROOT / "build/portable" / toolchain.name, tree, {
        "TUNED_PORTABLE": "ON",
        "TUNED_TOOLCHAIN": toolchain,
        "TUNED_CAF_SOURCE": sources.fetch(sources.CAF),
        "TUNED_PROTOBUF_SOURCE": sources.fetch(sources.PROTOBUF),
        "CHART_JS_FILE": sources.fetch(sources.CHART_JS) / "javascript/chart.js/chart.min.js",
        "CMAKE_CXX_COMPILER": tool(toolchain, "g++"),
        "CMAKE_MAKE_PROGRAM": toolchain / "bin/ninja",
        "PKG_CONFIG_EXECUTABLE": toolchain / "bin/pkgconf",
        "CMAKE_PREFIX_PATH": toolchain,
        "CMAKE_IGNORE_PREFIX_PATH": "/;/usr;/usr/local",
    }, {**env, "CMAKE_GENERATOR": "Ninja"})


def install_native(tree: Path) -> None:
    install(Path("cmake"), ROOT / "build/native", tree, {}, dict(os.environ))
