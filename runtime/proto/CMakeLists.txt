tuned_messages(tuned_runtime_messages base.proto control.proto journal.proto store.proto worker.proto)
