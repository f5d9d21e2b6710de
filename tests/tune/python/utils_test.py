"""tune.utils, and a Trainable that is driven by hand."""

from __future__ import annotations

import tempfile
import unittest
from typing import Any

from tuned_cluster import tune
from tuned_cluster.tune import utils


class Counter(tune.Trainable):
    count = 0

    def step(self) -> dict[str, Any]:
        self.count += 1
        return {"count": self.count}

    def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any]:
        return {self.config["key"]: self.count}

    def load_checkpoint(self, checkpoint: Any) -> None:
        self.count = checkpoint["count"]


class Utils(unittest.TestCase):
    def test_a_restored_instance_goes_on_at_the_saved_iteration(self) -> None:
        first, second = Counter({"key": "count"}), Counter()
        first.train()
        with tempfile.TemporaryDirectory() as folder:
            second.restore(first.save(folder))
        self.assertEqual(second.train(), {"count": 2, "training_iteration": 2, "done": False})

    def test_validate_save_restore_raises_what_loading_raises(self) -> None:
        self.assertTrue(utils.validate_save_restore(Counter, {"key": "count"}))
        with self.assertRaisesRegex(KeyError, "count"):
            utils.validate_save_restore(Counter, {"key": "other"})

    def test_nested_dicts_are_flattened_and_merged(self) -> None:
        nested = {"a": {"b": {0: 1}, "c": [2]}, "d": 3}
        self.assertEqual(utils.flatten_dict(nested, "."), {"a.b.0": 1, "a.c": [2], "d": 3})
        merged = utils.merge_dicts(nested, {"a": {"b": 4}, "e": 5})
        self.assertEqual(merged, {"a": {"b": 4, "c": [2]}, "d": 3, "e": 5})
        self.assertEqual(nested["a"], {"b": {0: 1}, "c": [2]})


if __name__ == "__main__":
    unittest.main()
