#!/usr/bin/env python3
"""Tunes cadical's run time on random 3-SAT, and confirms the gain on unseen formulas.

Usage: tune_cadical.py FOLDER [OPTION OF tuned run...]

Needs `tuned` on PATH, and Debian's cadical. It works in FOLDER.
"""

import random
import shutil
import subprocess
import sys
from pathlib import Path

VARIABLES = 180
CLAUSES = 767  # 4.26 for each variable, where about half the formulas can be satisfied.


def write_formulas(folder: Path, seeds: range) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        draws = random.Random(seed)
        with (folder / f"{seed}.cnf").open("w") as out:
            print("p cnf", VARIABLES, CLAUSES, file=out)
            for _ in range(CLAUSES):
                chosen = draws.sample(range(1, VARIABLES + 1), 3)
                print(*(each * draws.choice((-1, 1)) for each in chosen), 0, file=out)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    write_formulas(folder / "cnf", range(16))
    write_formulas(folder / "unseen", range(100, 130))
    search = folder / "search.yaml"
    if not search.exists():
        shutil.copy(Path(__file__).with_name("search.yaml"), search)

    sys.exit(subprocess.call(["tuned", "run", search, *sys.argv[2:]]))


if __name__ == "__main__":
    main()
