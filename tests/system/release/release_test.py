"""The archive and the wheel that `./dev release` has written, as their users meet them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from unittest import mock

import audit
import licences
import sources
import toolchain
from steps import ARCH, GLIBC, ROOT, VERSION, ReleaseError

NAME = f"tuned-cluster-{VERSION}-linux-{ARCH}"
ARCHIVE = ROOT / f"build/dist/{NAME}.tar.gz"
WHEEL = ROOT / f"build/dist/tuned_cluster-{VERSION}-py3-none-manylinux_2_28_{ARCH}.whl"
PROGRAMS = Path(__file__).parent / "programs"
NEWER_COMPILER = [f"gxx_impl_{toolchain.PLATFORM}=15.2.0", f"sysroot_{toolchain.PLATFORM}={GLIBC}"]
USER = 64124

# Enough trials for the searcher to fit its models, which use NLopt.
SEARCH = """\
command: sh bowl.sh {x}
space:
  x: {uniform_int: [0, 15]}
metric: loss
num_samples: 16
"""
BOWL = 'echo "loss: $((($1 - 7) * ($1 - 7)))"\n'
# Prints the parameters of the best trial.
RUN_SEARCH = """tuned run search.yaml --json >result.json
    tr -d ' \\n' <result.json | grep -o '"params":{[^}]*}' | head -n 1"""
BEST = '"params":{"x":7}\n'


def block(page: str, language: str, number: int) -> str:
    blocks = re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return str(blocks[number - 1])


def release_tools() -> Path:
    return toolchain.install("toolchain", toolchain.PACKAGES)


class InFolder(unittest.TestCase):
    """Has a home that holds a search. It is also that of an old host's user: see old_host()."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.root = self.folder / "root"
        self.home = self.root / "home/ada"
        (self.home / "search").mkdir(parents=True)
        (self.home / "search/search.yaml").write_text(SEARCH)
        (self.home / "search/bowl.sh").write_text(BOWL)

    def shell(self, script: str, *wrapper: str, status: int = 0) -> str:
        done = subprocess.run([*wrapper, "bash", "-ec", script], cwd=self.home, timeout=900,
                              env={"HOME": str(self.home), "PATH": "/usr/bin:/usr/sbin:/bin:/sbin"},
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, f"{script}\n{done.stdout}{done.stderr}")
        return done.stdout

    def unpack(self, folder: Path) -> Path:
        folder.mkdir()
        subprocess.run(["tar", "-xzf", ARCHIVE, "-C", folder], check=True)
        return folder / NAME

    def old_host(self, script: str) -> str:
        """Runs a script that has the command `old SCRIPT`, which is an ordinary user's shell in a
        root with only an old C library and BusyBox. All that it starts ends with it."""
        sysroot = release_tools() / f"{ARCH}-conda-linux-gnu/sysroot"
        shutil.copytree(sysroot / "lib64", self.root / "lib64", symlinks=True)
        self.assertTrue((self.root / f"lib64/libc-{GLIBC}.so").exists())
        (self.folder / "old").write_text(f"""#!/bin/sh
            exec chroot --userspec={USER}:{USER} {self.root} \\
              /bin/env -i HOME=/home/ada PATH=/bin /bin/sh -ec "cd; $1"\n""")
        return self.shell(f"""
            (cd {self.root}
             mkdir bin dev etc proc && mkdir -m 1777 tmp && ln -s lib64 lib
             echo ada:x:{USER}:{USER}::/home/ada:/bin/sh >etc/passwd
             cp /bin/busybox bin
             for name in $(bin/busybox --list | grep -vx busybox); do ln -sf busybox bin/$name; done
             chmod -R a+rX . && chown -R {USER}:{USER} home/ada
             mount -t proc proc proc && mount --rbind /dev dev)
            ip link set lo up
            chmod +x {self.folder}/old; PATH={self.folder}:$PATH
            {script}""", "unshare", "--mount", "--net", "--pid", "--fork", "--kill-child",
                          "--mount-proc")


class OldHost(InFolder):
    def test_the_archive_runs_a_search_wherever_it_is_unpacked(self) -> None:
        self.unpack(self.home / "my tools")
        script = f"PATH=$HOME/'my tools'/{NAME}/bin:$PATH; cd search; {RUN_SEARCH}"
        self.assertEqual(self.old_host(f"old {shlex.quote(script)}"), BEST)
        self.assertEqual(len(list(self.home.glob("search/tuned_results/*/report.html"))), 1)

    def test_no_library_of_a_users_search_path_is_taken(self) -> None:
        tree = self.unpack(self.home / "tools")
        (self.home / "lib").mkdir()
        for name in ("libstdc++.so.6", "libgcc_s.so.1", "libzmq.so.5", "libsqlite3.so.0"):
            (self.home / "lib" / name).write_text("This is no library.")
        self.assertEqual(
            self.shell(f"export LD_LIBRARY_PATH=~/lib PATH={tree}/bin:$PATH; cd search; "
                       + RUN_SEARCH), BEST)

    def test_the_copy_of_tuned_up_runs_a_cluster(self) -> None:
        tree = self.unpack(self.folder / "my tools")
        (self.folder / "ssh").write_text('#!/bin/bash\nexec old "${@: -1}"\n')
        (self.folder / "ssh").chmod(0o755)
        (self.folder / "lab.yaml").write_text("""
            name: lab
            head: {host: 127.0.0.1, resources: {cpus: 0}}
            nodes: [{host: 127.0.0.1, name: bench, resources: {cpus: 2}}]""")
        script = f"""PATH=$(echo ~/.tuned-cluster/programs/*/bin):$PATH
            export TUNED_CLUSTER=$(echo ~/.tuned-cluster/lab*/head/state/admin.ticket)
            tuned nodes | grep -cE "^(head|bench) "; cd search; {RUN_SEARCH}"""
        self.assertEqual(self.old_host(f"""
            export HOME={self.folder}
            '{tree}/bin/tuned' up ~/lab.yaml >&2
            old {shlex.quote(script)}
            '{tree}/bin/tuned' down ~/lab.yaml >&2"""), "2\n" + BEST)


class Programs(InFolder):
    def build_by_cmake(self, source: str, compiler: object, tree: Path) -> None:
        (self.home / "main.cpp").write_text(source)
        (self.home / "CMakeLists.txt").write_text(block("README.md", "cmake", 1))
        self.shell(f"cmake -B build -DCMAKE_CXX_COMPILER={compiler} '-DCMAKE_PREFIX_PATH={tree}' "
                   "&& cmake --build build")
        self.assertIn(f"cereal_DIR:PATH={tree}/", (self.home / "build/CMakeCache.txt").read_text())

    def test_the_manuals_commands_install_it_and_build_a_search_by_pkg_config(self) -> None:
        shutil.copy(ARCHIVE, self.home)
        (self.home / "main.cpp").write_text(block("README.md", "cpp", 2))
        script = block("docs/installing.md", "sh", 1) + block("docs/installing.md", "sh", 3)
        self.assertRegex(self.shell(script), r"best rate [0-9.]+, ")

    def test_cmake_finds_it_in_a_folder_with_spaces(self) -> None:
        tree = self.unpack(self.home / "my tools")
        self.build_by_cmake(block("README.md", "cpp", 1), "g++", tree)
        self.assertEqual(self.shell("build/mine"), "42\n")

    def test_a_program_may_have_its_own_protobuf_fmt_and_spdlog(self) -> None:
        tree = self.unpack(self.home / "tools")
        self.assertIn('<value: "mine">', self.shell(f"""
            export PKG_CONFIG_PATH={tree}/lib/pkgconfig
            g++ -std=c++20 {PROGRAMS}/own_libraries.cpp -o mine \\
              $(pkg-config --cflags --libs tuned protobuf spdlog)
            ./mine"""))

    def test_a_newer_compilers_programs_run_on_an_old_host(self) -> None:
        compiler = toolchain.tool(toolchain.install("newer", NEWER_COMPILER), "g++")
        tree = self.unpack(self.home / "tools")
        self.build_by_cmake(block("README.md", "cpp", 2), compiler, tree)
        self.shell(f"""export PKG_CONFIG_PATH={tree}/lib/pkgconfig
            {compiler} -std=c++20 -g {PROGRAMS}/failing.cpp -o failing \\
              $(pkg-config --cflags --libs tuned)""")
        output = self.old_host(
            f"old 'export LD_LIBRARY_PATH=~/tools/{NAME}/lib; build/mine; ./failing'")
        self.assertRegex(output, r"best rate [0-9.]+, ")
        self.assertIn("thrown on purpose", output)
        self.assertRegex(output, r"(?s)SIGSEGV.*obey\(Order\) at \S*failing\.cpp:\d+")


class Wheel(InFolder):
    def setUp(self) -> None:
        super().setUp()
        # Debian's cloudpickle meets the dependency.
        self.shell(f"{sys.executable} -m venv --system-site-packages 'my venv'")
        self.activate = "source 'my venv/bin/activate'\n"

    def test_it_carries_the_package_and_the_program(self) -> None:
        shutil.copy(WHEEL, self.home)
        self.shell(self.activate + "export PIP_NO_INDEX=1\n" + block("docs/installing.md", "sh", 2))
        self.assertEqual(self.shell(f"{self.activate}cd search; {RUN_SEARCH}"), BEST)
        program = Path(self.shell(self.activate + "python -c 'from tuned_cluster import _program; "
                                  "print(_program.path())'").strip())
        package = program.parents[2]
        self.assertTrue(package.is_relative_to(self.home / "my venv"), package)
        source = ROOT / "tune/python/tuned_cluster"
        for file in [source / "py.typed", *source.rglob("*.py")]:
            self.assertEqual((package / file.relative_to(source)).read_bytes(), file.read_bytes())
        self.assertTrue((package / "_dist" / licences.FOLDER / "nlopt/COPYING").exists())
        self.assertFalse((package / "_dist/include").exists())

    def test_the_readmes_search_runs_with_no_program_on_the_path(self) -> None:
        (self.home / "first.py").write_text(block("README.md", "python", 1))
        self.shell(f"'my venv/bin/pip' install --no-index {WHEEL}")
        self.assertRegex(self.shell("'my venv/bin/python' first.py"), r"^\{'rate': [0-9.]+\}")

    def test_pip_builds_it_from_the_source(self) -> None:
        # With this process's variables, it finds the toolchain and the build that are there.
        subprocess.run([self.home / "my venv/bin/pip", "install", "--no-index", ROOT], check=True)
        self.assertEqual(self.shell(f"{self.activate}cd search; {RUN_SEARCH}"), BEST)

    def test_pip_says_what_a_build_lacks(self) -> None:
        output = self.shell(
            f"PATH=/none 'my venv/bin/python' -m pip install --no-index {ROOT} 2>&1", status=1)
        self.assertRegex(output, "(?s)neither micromamba nor cmake.*apt-get install .*libcaf-dev")


class Guards(InFolder):
    def test_the_audit_finds_what_would_not_run_elsewhere(self) -> None:
        tree = self.unpack(self.home / "tools")
        audit.check(tree, release_tools())
        self.shell(f"""cd {tree}
            echo 'int main() {{}}' | g++ -x c++ - -Wl,-rpath,/opt/lib -o bin/native
            rm lib/libtuned.zmq.*
            echo 'Libs: -L{ROOT}/lib' >>lib/pkgconfig/tuned.pc""")
        with self.assertRaises(ReleaseError) as raised:
            audit.check(tree, release_tools())
        for fault in ("bin/native needs GLIBC_2.34", "bin/native looks for libraries in /opt/lib",
                      "needs the host's libtuned.zmq", f"tuned.pc names {ROOT}"):
            self.assertIn(fault, str(raised.exception))

    def test_a_package_without_a_licence_is_refused(self) -> None:
        record = {"name": "bare", "files": ["lib/libbare.so"], "extracted_package_dir": self.home}
        with self.assertRaisesRegex(ReleaseError, "no licence of bare"):
            licences.texts_of(record, self.home)

    def test_a_source_with_another_hash_is_refused(self) -> None:
        (self.home / "pool/main").mkdir(parents=True)
        (self.home / "pool/main/caf.tar.gz").write_text("Something else.")
        with mock.patch.dict(os.environ, DEBIAN_MIRROR=self.home.as_uri()):
            with self.assertRaisesRegex(ReleaseError, "its SHA-256 is not"):
                sources.download(replace(sources.CAF, path="caf.tar.gz"))


if __name__ == "__main__":
    unittest.main()
