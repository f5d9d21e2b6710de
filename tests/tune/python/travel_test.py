"""How code and data reach a trial, what counts as their change, and which workers fork."""

from __future__ import annotations

import json
import linecache
import os
import shutil
import sys
import textwrap
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from trials import Config, FolderTest, grid, last, run, run_file, trials_of
from tuned_cluster import _launch, tune

# The project is moved away before any trial runs, so only what has travelled can be found.
PREPARE = """
import json, pathlib
from tuned_cluster import _launch
options = _launch.TrialOptions(metric="loss")
keys = _launch.prepare(pathlib.Path("packed"), train, lambda params, _: params, options)
print(json.dumps(keys))
"""
CHANGING = """
import dataclasses, enum, pathlib, sys, numpy, helper, trials
from tuned_cluster import tune

class Kind(enum.Enum):
    A = 1

@dataclasses.dataclass(frozen=True)
class Word:
    text: str

words = {Word(letter) for letter in "abcdefgh"}

class Model(tune.Trainable):
    def setup(self, config, data, names):
        self.loss = data.sum() + helper.OFFSET + Kind.A.value + len(words) + ("a" in {"a", "b"})

    def step(self):
        return {"loss": self.loss * 1, "done": True}

trainable = tune.with_parameters(Model, data=numpy.ones(3), names={n: 1 for n in set("abcdefgh")})
found = trials.run(pathlib.Path("results").absolute(), trainable, {"name": "same"})
print(sum(trial["ranked"] for trial in found), len(found))
"""


class Travel(FolderTest):
    def pack(self, script: str, **variables: str) -> Config:
        self.write("project/main.py", textwrap.dedent(script) + PREPARE)
        keys: Config = json.loads(self.python("project/main.py", **variables))
        shutil.copytree(self.folder / "packed", self.folder / "search")
        shutil.rmtree(self.folder / "project")
        return keys

    def run_packed(self, keys: Config) -> list[Config]:
        return trials_of(run_file(self.folder / "search", {**keys, "env": {"inherit": ["PATH"]}}))

    def test_modules_travel_even_if_only_the_trainable_imports_them(self) -> None:
        self.write("project/beside.py", "VALUE = 1")
        self.write("project/package/__init__.py", "")
        self.write("project/package/inner/value.txt", "20")
        self.write("project/spaces/deep/module.py", "VALUE = 300")
        self.write("project/lib/added.py", "VALUE = 4000")
        self.write("project/lib-gone/left.py", "VALUE = 50000")
        self.write("project/data/table.csv", "stays")
        self.write("project/venv/pyvenv.cfg", "")
        self.write("project/venv/stays.py", "")
        keys = self.pack("""
            import importlib, pkgutil, sys
            sys.path.append("project/lib-gone")
            import left
            sys.path[-1] = "project/lib"

            def train(config):
                import beside, spaces.deep.module
                values = [beside, spaces.deep.module, importlib.import_module("added"), left]
                data = int(pkgutil.get_data("package", "inner/value.txt"))
                return {"loss": data + sum(each.VALUE for each in values)}
            """)
        self.assertEqual(last(self.run_packed(keys), "loss"), [54321])
        travelled = {file.name for file in (self.folder / "search").rglob("*")}
        self.assertFalse(travelled & {"table.csv", "stays.py"})

    def test_of_a_home_folder_only_the_folders_that_the_code_names_travel(self) -> None:
        self.write("project/beside.py", "from used import VALUE")
        self.write("project/used/__init__.py", "VALUE = 5")
        self.write("project/thesis/__init__.py", "")
        script = "def train(config):\n    import beside\n    return beside.VALUE\n"
        keys = self.pack(script, HOME=str(self.folder / "project"))
        self.assertEqual(last(self.run_packed(keys), "loss"), [5])
        self.assertEqual(list((self.folder / "search").rglob("thesis*")), [])

    def test_a_module_finds_the_data_beside_its_original(self) -> None:
        self.write("data.txt", "6")
        self.write("reader.py", "import os\nFOLDER = os.path.dirname(__file__)")

        def train(config: Config) -> int:
            return int(Path(__import__("reader").FOLDER, "data.txt").read_text())

        with mock.patch.object(sys, "path", [*sys.path, str(self.folder)]):
            self.assertEqual(last(run(self.folder / "results", train), "loss"), [6])

    def test_code_from_a_notebook_takes_its_lines_along_but_not_its_output(self) -> None:
        cell = [
            "def train(config, out=sys.stdout):\n",
            "    print(os.environ.get('MPLBACKEND'), file=out)\n",
            "    raise ValueError('in a cell')\n",
        ]
        notebook: Config = {"os": os, "sys": sys}
        inline = "module://matplotlib_inline.backend_inline"
        with mock.patch.dict(linecache.cache, {"cell.py": (0, None, cell, "cell.py")}):
            with mock.patch.object(sys, "stdout", mock.Mock()):
                exec(compile("".join(cell), "cell.py", "exec"), notebook)
                [trial] = run(self.folder, notebook["train"], {"env": {"MPLBACKEND": inline}})
        self.assertIn(cell[-1], trial["error"])
        self.assertEqual((trial["dir"] / "stdout.log").read_text(), "None\n")

    def test_a_node_without_the_right_python_says_so(self) -> None:
        with mock.patch.object(sys, "executable", "/missing/python"):
            with mock.patch.object(sys, "version_info", (3, 99)):
                [other] = run(self.folder, print)
                (self.folder / "bin").mkdir()
                (self.folder / "bin/sh").symlink_to("/bin/sh")
                [lacking] = run(self.folder, print, {"env": {"PATH": str(self.folder / "bin")}})
        self.assertIn("but the search was started with 3.99", other["error"])
        self.assertIn("has no Python. Install Python 3.99", lacking["error"])

    def test_data_is_one_file_for_all_workers_and_a_trials_changes_are_its_own(self) -> None:
        import numpy

        def train(config: Config, data: Any) -> Config:
            data += 1
            [line] = (each for each in open("/proc/self/maps") if "parameters-0.pkl" in each)
            start, end = (int(place, 16) for place in line.split()[0].split("-"))
            assert start <= data.ctypes.data < end
            tree = os.walk(Path(os.environ["TUNED_SHARED_DIR"]).parents[1])
            name = "parameters-0.pkl"
            copies = {Path(at, name).stat().st_ino for at, _, files in tree if name in files}
            return {"loss": data.sum(), "inodes": sorted(copies)}

        trainable = tune.with_parameters(train, data=numpy.zeros(10_000))
        trials = run(self.folder, trainable, {**grid(4), "max_concurrent_trials": 2})
        self.assertEqual(last(trials, "loss"), [10_000] * 4)
        self.assertEqual(len({inode for each in last(trials, "inodes") for inode in each}), 1)

    def test_only_a_change_of_code_or_data_unranks_earlier_trials(self) -> None:
        def ranked_and_all(script: str, offset: int, seed: int) -> str:
            self.write("helper.py", f"OFFSET = {offset}")
            return self.python(self.write("main.py", script), PYTHONHASHSEED=str(seed)).strip()

        self.assertEqual(ranked_and_all(CHANGING, 0, 1), "1 1")
        self.assertEqual(ranked_and_all("# All moves down.\n" + CHANGING, 0, 2), "1 1")
        # Each change runs the best trial twice more, and then only those two count.
        self.assertEqual(ranked_and_all(CHANGING, 100, 3), "2 3")
        self.assertEqual(ranked_and_all(CHANGING.replace("* 1", "* 2"), 100, 4), "2 5")
        self.assertEqual(ranked_and_all(CHANGING.replace("ones(3)", "ones(90)"), 100, 5), "2 7")


class Forks(FolderTest):
    def draws(self, module: str, draw: str = "0") -> list[Config]:
        """Of three trials. Each has "imported_by", the process that imported the user's module."""
        name = f"module{len(list(self.folder.glob('*.py')))}"
        self.write(f"{name}.py", f"import os, random\nPID = os.getpid()\n{textwrap.dedent(module)}")

        def train(config: Config) -> Config:
            user = __import__(name)
            return {"loss": 0, "imported_by": user.PID, "draw": eval(draw, vars(user))}

        class Imports:
            def __reduce__(self) -> tuple[Any, ...]:
                return __import__, (name,)

        with mock.patch.object(sys, "path", [*sys.path, str(self.folder)]):
            trainable = tune.with_parameters(lambda config, _: train(config), _=Imports())
            return run(self.folder / "results", trainable, grid(3))

    def assert_counts(self, trials: list[Config], imports: int, draws: int) -> None:
        counts = [len(set(last(trials, name))) for name in ("imported_by", "draw")]
        self.assertEqual(counts, [imports, draws])

    def test_forks_share_their_imports_but_not_their_seeds(self) -> None:
        draw = "random.random(), numpy.random.rand(), torch.rand(1).item(), torch.get_num_threads()"
        trials = self.draws("import numpy, torch\nfrom random import choice", draw)
        self.assert_counts(trials, imports=1, draws=3)
        self.assertEqual([len(set(each)) for each in zip(*last(trials, "draw"))], [3, 3, 3, 1])
        self.assertEqual(last(trials, "draw")[0][-1], 1)

    def test_a_module_with_a_state_of_one_trial_is_imported_for_each(self) -> None:
        thread = "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()"
        for module, draw, draws in [
            ("random.seed(1)", "random.random()", 1),
            ("import numpy\nnumpy.random.seed(1)", "numpy.random.rand()", 1),
            ("import numpy\nDRAW = numpy.random.rand()", "DRAW", 3),
            ("import numpy\nOWN = [numpy.random.default_rng()]", "OWN[0].random()", 3),
            (thread, "threading.active_count()", 1),
            ("FILE = open(__file__)", "FILE.read()", 1),
            ("os.mkdir('out')", "os.path.isdir('out')", 1),
            ("OUT = os.path.abspath('out')", "os.path.isdir(os.path.dirname(OUT))", 1),
        ]:
            with self.subTest(module):
                self.assert_counts(self.draws(module, draw), imports=3, draws=draws)

    def test_later_trials_find_a_library_imported_unless_they_set_a_variable(self) -> None:
        def train(config: Config, variables: dict[str, str]) -> Config:
            os.environ.update(variables)
            was_there = "colorsys" in sys.modules
            __import__("colorsys")
            return {"loss": was_there}

        for variables, later in (({}, True), ({"SETTING": "1"}, False)):
            trials = run(self.folder, tune.with_parameters(train, variables=variables), grid(3))
            self.assertEqual(last(trials, "loss"), [False, later, later])

    def test_a_missing_package_is_named(self) -> None:
        class Missing:
            def __reduce__(self) -> tuple[Any, ...]:
                return __import__, ("not_installed",)

        [trial] = run(self.folder, tune.with_parameters(print, _=Missing()))
        self.assertIn("No module named 'not_installed'. Install it for", trial["error"])
        self.assertIsInstance(_launch.read_exception(trial["dir"]), ModuleNotFoundError)


if __name__ == "__main__":
    unittest.main()
