"""Hyperparameter searches with Ray Tune's API, run by the `tuned` program."""
