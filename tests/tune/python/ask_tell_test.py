"""`tuned ask-tell`, as a program in another language uses it."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).resolve().parents[3] / "docs" / "examples" / "ask_tell.sh"
LINE = {"x": {"uniform": [-10, 10]}}


class AskTell(unittest.TestCase):
    def setUp(self) -> None:
        pipe = subprocess.PIPE
        self.tuned = subprocess.Popen(["tuned", "ask-tell"], stdin=pipe, stdout=pipe)

    def tearDown(self) -> None:
        self.assertEqual(self.tuned.communicate()[0], b"")
        self.assertEqual(self.tuned.returncode, 0)

    def line(self, text: bytes) -> Any:
        assert self.tuned.stdin and self.tuned.stdout
        self.tuned.stdin.write(text + b"\n")
        self.tuned.stdin.flush()
        return json.loads(self.tuned.stdout.readline())

    def say(self, kind: str, **members: Any) -> Any:
        answer = self.line(json.dumps({"type": kind, **members}).encode())
        self.assertNotEqual(answer["type"], "error", answer)
        return answer

    def start(self, **search: Any) -> None:
        answer = self.say("start", search={"seed": 1, **search})
        self.assertEqual(answer, {"type": "started", "protocol": 1})

    def all_points(self, **given: Any) -> list[Any]:
        points = []
        while (trial := self.say("ask", params=given))["type"] == "trial":
            points.append(trial["params"])
        self.assertEqual(trial, {"type": "done"})
        return points

    def test_the_manuals_script_finds_the_minimum(self) -> None:
        self.assertEqual(subprocess.check_output([EXAMPLE], text=True), "3\n")

    def test_maximizes_a_named_metric_within_a_constraint(self) -> None:
        self.start(space=LINE, metric="gain", mode="max", constraints=["cost <= 4"], num_samples=25)
        for expected_id in range(25):
            trial = self.say("ask")
            self.assertEqual(trial["trial"], expected_id)
            x = trial["params"]["x"]
            self.say("tell", trial=expected_id, metrics={"gain": x, "cost": 2 * x})
        self.assertEqual(self.say("ask"), {"type": "done"})
        self.assertTrue(1.5 < self.say("best")["params"]["x"] <= 2)

    def test_reads_the_space_as_a_search_file_does(self) -> None:
        self.start(
            space={
                "kind": {"choice": ["007", True, 0.5, "é🚀"]},
                "depth": {"uniform_int": [1, 3], "when": {"kind": True}},
            },
            forbid=["depth == 2"],
            try_first=[{"kind": 0.5}],
        )
        first, *rest = self.all_points()
        self.assertEqual(first, {"kind": 0.5})
        deep = [{"kind": True, "depth": 1}, {"kind": True, "depth": 3}]
        self.assertCountEqual(rest, [{"kind": "007"}, {"kind": "é🚀"}, *deep])

    def test_ask_keeps_the_values_that_it_is_given(self) -> None:
        space = {"a": {"uniform_int": [1, 3]}, "b": {"choice": [1.0, 2.5]}}
        for searcher in ("auto", "random", "grid"):
            with self.subTest(searcher):
                self.start(space=space, searcher=searcher)
                self.assertCountEqual(self.all_points(b=1), [{"a": a, "b": 1} for a in (1, 2, 3)])
                self.assertEqual(self.all_points(a=2.0), [{"a": 2, "b": 2.5}])
                self.assertCountEqual(self.all_points(), [{"a": a, "b": 2.5} for a in (1, 3)])

    def test_only_a_completed_trial_with_a_finite_value_is_best(self) -> None:
        self.start(space=LINE)
        for x in range(4):
            self.assertEqual(self.say("add", params={"x": x}), {"type": "added", "trial": x})
            self.assertEqual(self.say("report", trial=x, metrics={"loss": x}), {"type": "ok"})
        self.say("fail", trial=0)
        self.say("stop", trial=1)
        self.say("tell", trial=2, metrics={"loss": "nan"})
        self.say("tell", trial=3, metrics={"norm": "-inf"}, unknown_member=1)
        metrics = {"loss": 3, "norm": "-inf"}
        best = {"type": "best", "trial": 3, "params": {"x": 3}, "metrics": metrics}
        self.assertEqual(self.say("best"), best)

    def test_several_objectives_have_a_front(self) -> None:
        self.start(space=LINE, objectives={"size": "min", "score": "max"})
        for x, (size, score) in enumerate([(2, 2), (1, 1), (3, 1)]):
            self.say("add", params={"x": x})
            self.say("tell", trial=x, metrics={"size": size, "score": score})
        self.assertEqual([each["trial"] for each in self.say("best")["pareto_front"]], [1, 0])

    def test_learns_from_a_table(self) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".csv") as table:
            rows = [f"{x},{(x - 7) ** 2}" for x in range(-10, 11)]
            print("x,loss", *rows, sep="\n", file=table, flush=True)
            self.start(space=LINE, learn_from=[table.name], num_samples=4)
        self.assertIn({"x": 7}, self.all_points())

    def test_a_bad_line_gets_an_error_and_loses_nothing(self) -> None:
        early = self.line(b'{"type": "ask"}')
        self.assertEqual((early["type"], early["protocol"]), ("error", 1))
        self.start(space=LINE)
        trial = self.say("ask")
        for line, expected in [
            (b"ask", "no JSON object"),
            (b'{"type": "\xff"}', "no JSON object"),
            (b"[" * 100_000 + b"]" * 100_000, "64 levels"),
            (b"{}", '"type"'),
            (b'{"type": "tel"}', "Did you mean tell?"),
            (b'{"type": "best"}', "no trial"),
            (b'{"type": "fail"}', '"trial"'),
            (b'{"type": "fail", "trial": 0.5}', '"trial"'),
            (b'{"type": "fail", "trial": 4294967296}', '"trial"'),
            (b'{"type": "stop", "trial": 1}', "never opened"),
            (b'{"type": "tell", "trial": 0}', '"loss"'),
            (b'{"type": "tell", "trial": 0, "metrics": 1}', '"metrics"'),
            (b'{"type": "tell", "trial": 0, "metrics": {"loss": NaN}}', '"nan"'),
            (b'{"type": "report", "trial": 0, "metrics": {"a": 1, "b": null}}', "metrics.b"),
            (b'{"type": "add", "params": {"x": 11}}', "outside its domain"),
            (b'{"type": "add", "params": {"x": [1]}}', "params.x"),
            (b'{"type": "ask", "params": {"x": 1e300}}', "not in the space"),
            (b'{"type": "ask", "params": {"y": 1}}', '"y"'),
            (b'{"type": "start"}', '"space"'),
            (b'{"type": "start", "search": {"space": {}, "seeds": 1}}', "Did you mean seed?"),
            (b'{"type": "start", "search": {"space": {"x": {"uniform": [1, 0]}}}}', "space.x"),
            (b'{"type": "start", "search": {"space": {}, "learn_from": "none.csv"}}', "none.csv"),
        ]:
            with self.subTest(line[:80]):
                answer = self.line(line)
                self.assertEqual(answer["type"], "error")
                self.assertIn(expected, answer["message"])
        self.line(b'\n \r\n{"type": "tell", "trial": 0, "metrics": {"loss": 1}}\r')
        self.assertEqual(self.say("best"), trial | {"type": "best", "metrics": {"loss": 1}})
        self.assertEqual(self.say("ask")["trial"], 1)


if __name__ == "__main__":
    unittest.main()
