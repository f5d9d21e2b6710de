"""Writes the wheel: the Python package, and in its folder _dist the program's installed tree."""

import base64
import csv
import hashlib
import io
import stat
import zipfile
from pathlib import Path

import licences
from steps import ROOT, VERSION, mode_of

PACKAGE = ROOT / "tune/python/tuned_cluster"
CARRIED = ("bin/tuned", "lib/*.so.*", "lib/tuned-cluster/**/*", f"{licences.FOLDER}/**/*")
METADATA = f"""\
Metadata-Version: 2.1
Name: tuned-cluster
Version: {VERSION}
Summary: Hyperparameter searches with Ray Tune's API, on a laptop or a shared cluster
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.9
Requires-Dist: cloudpickle
Description-Content-Type: text/markdown

"""


def files_of(tree: Path) -> dict[str, Path]:
    """By their names in the wheel. A wheel has no symbolic links, and the program needs none."""
    files = {str(file.relative_to(PACKAGE.parent)): file for file in PACKAGE.rglob("*")
             if "__pycache__" not in file.parts}
    files.update({f"{PACKAGE.name}/_dist/{file.relative_to(tree)}": file
                  for pattern in CARRIED for file in tree.glob(pattern)})
    return {name: file for name, file in sorted(files.items()) if file.is_file()}


def write(tree: Path, platform: str, folder: Path) -> Path:
    tag = f"py3-none-{platform}"
    info = f"tuned_cluster-{VERSION}.dist-info"
    path = folder / f"tuned_cluster-{VERSION}-{tag}.whl"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(path, "w") as wheel:
        def store(name: str, content: bytes, mode: int = 0o644) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(content)])

        for name, file in files_of(tree).items():
            store(name, file.read_bytes(), mode_of(file))
        store(f"{info}/METADATA", METADATA.encode() + (ROOT / "README.md").read_bytes())
        store(f"{info}/WHEEL", b"Wheel-Version: 1.0\nGenerator: tuned\nRoot-Is-Purelib: false\n"
              + f"Tag: {tag}\n".encode())
        store(f"{info}/entry_points.txt",
              b"[console_scripts]\ntuned = tuned_cluster._command:main\n")
        rows.writerow([f"{info}/RECORD", "", ""])
        store(f"{info}/RECORD", record.getvalue().encode())
    return path
