"""Runs clang-tidy on all cores, and skips each source whose exact inputs have passed before.

Usage: tidy.py BUILD_FOLDER FILE...

A header is checked through the given sources that include it, or else by itself.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LLVM = os.environ.get("TUNED_LLVM", "16")
TIDY = f"clang-tidy-{LLVM}"
ROOT = Path(__file__).resolve().parent.parent
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tuned" / "lint"
STAMP_LIFE_S = 30 * 24 * 3600
PLUGIN_SOURCE = ROOT / ".ci" / "own_code_only.cpp"
PLUGIN_COMMAND = ["g++", "-std=c++20", "-isystem", f"/usr/lib/llvm-{LLVM}/include"]


@dataclass(frozen=True)
class Unit:
    """One run of clang-tidy."""

    file: Path
    flags: list[str]
    inputs: list[Path]  # All that the preprocessor reads. Empty where it fails.


def sources_in(file: Path) -> list[Path]:
    """The sources that a unity batch includes, each of which is checked alone; else the file."""
    if file.parent.name != "Unity":
        return [file]
    return [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]


def read_commands(build: Path) -> dict[Path, list[str]]:
    """Each source's compiler and flags, less its output and the warnings, which are GCC's job."""
    commands = {PLUGIN_SOURCE: PLUGIN_COMMAND}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # Without the precompiled headers, so that a missing #include shows.
        words = shlex.split(re.sub(r' -include ("[^"]*"|\S+)', "", entry["command"]))
        words = words[: words.index("-o")]
        for source in sources_in(Path(entry["file"])):
            commands[source.resolve()] = [w for w in words if not w.startswith("-W")]
    return commands


def command_for(file: Path, commands: dict[Path, list[str]]) -> list[str]:
    """A file that the build does not compile, such as a story, gets the flags of a test."""
    if file in commands:
        return commands[file]
    return next(command for path, command in commands.items() if path.name.endswith("_test.cpp"))


def scan(file: Path, commands: dict[Path, list[str]]) -> Unit:
    compiler, *flags = command_for(file, commands) + ["-xc++", "-w"]
    rule = subprocess.run([compiler, *flags, "-M", file], capture_output=True, text=True)
    names = re.findall(r"(?:\\ |[^\s\\])+", rule.stdout)[1:] if rule.returncode == 0 else []
    return Unit(file, flags, [Path(os.path.normpath(name.replace("\\ ", " "))) for name in names])


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def stamp(unit: Unit) -> Path:
    """Named by all that can change the verdict, apart from where the repository is."""
    tools = [Path(__file__).resolve(), PLUGIN_SOURCE, Path(shutil.which(TIDY) or TIDY)]
    settings = [path for folder in unit.file.parents if (path := folder / ".clang-tidy").exists()]
    files = [f"{file} {digest(file)}" for file in [*tools, *settings, *unit.inputs]]
    text = "\n".join([*unit.flags, *files]).replace(str(ROOT), "")
    return STAMPS / hashlib.sha256(text.encode()).hexdigest()


def build_plugin(build: Path) -> Path:
    plugin = build / "own_code_only.so"
    if not plugin.exists() or plugin.stat().st_mtime < PLUGIN_SOURCE.stat().st_mtime:
        output = ["-shared", "-fPIC", "-o", str(plugin)]
        subprocess.run([*PLUGIN_COMMAND, *output, PLUGIN_SOURCE], check=True)
    return plugin


def check(unit: Unit, plugin: Path) -> bool:
    passed = stamp(unit)  # Before the run, in case a file is edited during it.
    start = time.monotonic()
    options = ["--quiet", f"--load={plugin}", "--checks=tuned-own-code-only"]
    result = subprocess.run(
        [TIDY, *options, unit.file, "--", *unit.flags], capture_output=True, text=True
    )
    findings = "" if result.returncode == 0 else result.stdout + result.stderr
    name = os.path.relpath(unit.file, ROOT)
    print(f"clang-tidy {name} ({time.monotonic() - start:.0f} s)\n{findings}", end="", flush=True)
    if result.returncode == 0 and unit.inputs:
        passed.touch()
    return result.returncode == 0


def main() -> int:
    build, *files = [Path(argument).resolve() for argument in sys.argv[1:]]
    scan_file = functools.partial(scan, commands=read_commands(build))
    check_unit = functools.partial(check, plugin=build_plugin(build))
    STAMPS.mkdir(parents=True, exist_ok=True)
    for old in STAMPS.iterdir():
        if time.time() - old.stat().st_mtime > STAMP_LIFE_S:
            old.unlink(missing_ok=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        units = list(pool.map(scan_file, [file for file in files if file.suffix == ".cpp"]))
        covered = {file for unit in units for file in [unit.file, *unit.inputs]}
        units += pool.map(scan_file, [file for file in files if file not in covered])
        new = [unit for unit in units if not stamp(unit).exists()]
        new.sort(key=lambda unit: -len(unit.inputs))  # The slowest first, to end together.
        failures = list(pool.map(check_unit, new)).count(False)

    skipped = len(units) - len(new)
    print(f"clang-tidy: {len(new)} checked, {failures} with findings, {skipped} unchanged")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
