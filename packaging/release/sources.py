"""Fetches from Debian's archive what conda-forge lacks, and checks each file's hash."""

import hashlib
import io
import os
import shutil
import tarfile
import tempfile
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from steps import ReleaseError, output_of, say
from toolchain import cache_folder


@dataclass(frozen=True)
class Source:
    name: str
    version: str
    terms: str
    path: str  # In the archive's pool/main.
    sha256: str
    top: str  # The folder in it that is used.
    licence: str  # Below that.


CAF = Source(
    "caf", "0.17.6", "BSD-3-Clause", "a/actor-framework/actor-framework_0.17.6.orig.tar.gz",
    "e2bf5bd243f08bb7d8adde197cfe3e6d71314ed3378fe0692f8932f4c3b3928c",
    "actor-framework-0.17.6", "LICENSE")
# conda-forge's is a shared library, whose symbols would clash with those of a user's Protobuf.
PROTOBUF = Source(
    "protobuf", "3.21.12", "BSD-3-Clause", "p/protobuf/protobuf_3.21.12.orig.tar.gz",
    "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
    "protobuf-3.21.12", "LICENSE")
CHART_JS = Source(
    "chart.js", "3.9.1", "MIT", "n/node-chart.js/libjs-chart.js_3.9.1+~0.2.1-2_all.deb",
    "16456ab02ad662f480ae3f4d0769a069f69133d0a957821925bbdd648ae5390a",
    "usr/share", "doc/libjs-chart.js/copyright")
ALL = (CAF, PROTOBUF, CHART_JS)


def mirrors() -> list[str]:
    """DEBIAN_MIRROR, or else the archives of Debian that apt is set up with."""
    if os.environ.get("DEBIAN_MIRROR"):
        return [os.environ["DEBIAN_MIRROR"]]
    if shutil.which("apt-get") is None:
        return []
    listed = output_of("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    return sorted({address for address in listed.split() if address.endswith("/debian/")})


def download(source: Source) -> bytes:
    faults = []
    for mirror in mirrors():
        address = f"{mirror.rstrip('/')}/pool/main/{urllib.parse.quote(source.path)}"
        try:
            with urllib.request.urlopen(address, timeout=120) as answer:
                content: bytes = answer.read()
        except (OSError, ValueError) as error:
            faults.append(f"\n  {address}: {error}")
            continue
        if hashlib.sha256(content).hexdigest() == source.sha256:
            return content
        faults.append(f"\n  {address}: its SHA-256 is not {source.sha256}")
    raise ReleaseError(f"cannot get {source.name} {source.version}. Set DEBIAN_MIRROR to the URL "
                       f"of a mirror of Debian, the folder that holds pool/.{''.join(faults)}")


def files_of_package(package: bytes) -> bytes:
    """The tar archive in a Debian package, which is an ar archive: each member has a header of 60
    bytes, which begins with its name, and has its size in bytes 48 to 58."""
    start = len("!<arch>\n")
    while not package.startswith(b"data.tar", start):
        size = int(package[start + 48:start + 58])
        start += 60 + size + size % 2
    return package[start + 60:start + 60 + int(package[start + 48:start + 58])]


def fetch(source: Source) -> Path:
    """The folder of the unpacked source. It is kept for the next time."""
    folder = cache_folder() / f"{source.name}-{source.sha256[:12]}"
    if folder.exists():
        return folder
    say(f"fetching {source.name} {source.version} into {folder}")
    content = download(source)
    if source.path.endswith(".deb"):
        content = files_of_package(content)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            archive.extractall(draft, [member for member in archive if member.isfile()])
        (Path(draft) / source.top).rename(folder)
    return folder
