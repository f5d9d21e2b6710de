"""Gathers the licences of all that the release holds of others' work."""

import json
import shutil
from pathlib import Path
from typing import Any

import sources
from steps import ReleaseError
from toolchain import PLATFORM

FOLDER = "share/doc/tuned-cluster/licenses"
# Those that leave no file of their own in the tree.
COMPILED_IN = ("cereal", "cli11", "cpp-httplib", "cppzmq", "eigen", "fmt", "libboost-headers",
               "nlohmann_json", "spdlog")
PREFACE = """\
tuned holds the work below, each under the licence in the folder of its name. The folder gnu has
the texts to which the GNU licences refer.

The libraries under the LGPL are files of their own, which you may replace: NLopt is
lib/libtuned.nlopt.so.*, and elfutils is in lib/tuned-cluster/.backtrace-libraries.
The source is unchanged. A conda-forge package has its recipe, with the address of that source.

"""

Record = dict[str, Any]  # What micromamba has noted of an installed package.


def texts_of(record: Record, toolchain: Path) -> dict[str, bytes]:
    if record["name"] == "libsqlite":  # It has no licence file, and says so atop its header.
        return {"blessing.txt": (toolchain / "include/sqlite3.h").read_bytes().split(b"*****")[0]}
    files = [toolchain / name for name in record["files"] if name.startswith("share/licenses/")]
    files += (Path(record["extracted_package_dir"]) / "info/licenses").rglob("*")
    texts = {file.name: file.read_bytes() for file in files if file.is_file()}
    if not texts:
        raise ReleaseError(f"found no licence of {record['name']}. If micromamba's cache has been "
                           f"cleaned, remove {toolchain} and try again.")
    return texts


def gather(tree: Path, toolchain: Path, libraries: list[Path]) -> None:
    """`libraries` are the toolchain's files that the tree has copies of."""
    installed = [json.loads(file.read_text()) for file in toolchain.glob("conda-meta/*.json")]
    records = {record["name"]: record for record in installed}
    owners = {file: record["name"] for record in installed for file in record["files"]}
    names = {*COMPILED_IN, *(owners[f"lib/{library.name}"] for library in libraries)}

    def write(name: str, texts: dict[str, bytes]) -> None:
        (tree / FOLDER / name).mkdir(parents=True)
        for file, text in texts.items():
            (tree / FOLDER / name / file).write_bytes(text)

    lines = []
    for name in names:
        record = records[name]
        write(name, texts_of(record, toolchain))
        lines.append(f"{name} {record['version']}: {record['license']} "
                     f"(conda-forge's build {record['build']})\n")
    for source in sources.ALL:
        write(source.name, {})
        shutil.copyfile(sources.fetch(source) / source.licence,
                        tree / FOLDER / source.name / "LICENSE")
        lines.append(f"{source.name} {source.version}: {source.terms} (from Debian's archive)\n")
    gnu = texts_of(records[f"ld_impl_{PLATFORM}"], toolchain)
    write("gnu", {"GPL-3.0.txt": gnu["COPYING3"], "LGPL-3.0.txt": gnu["COPYING3.LIB"]})
    (tree / FOLDER / "README.txt").write_text(PREFACE + "".join(sorted(lines)))
