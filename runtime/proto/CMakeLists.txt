tuned_messages(tuned_runtime_messages 
  base.proto channel.proto control.proto journal.proto store.proto worker.proto)
