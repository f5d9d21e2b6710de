"""The names of a result's members."""

DEFAULT_METRIC = "_metric"  # Of a trainable that returns a bare number.
DONE = "done"
SHOULD_CHECKPOINT = "should_checkpoint"
TIME_TOTAL_S = "time_total_s"
TRAINING_ITERATION = "training_iteration"
