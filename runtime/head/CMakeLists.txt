target_sources(tuned_runtime PRIVATE
  accounts.cpp actors.cpp arrangement.cpp directory.cpp env_hook.cpp explanation.cpp forecast.cpp
  forwarding.cpp group_life.cpp groups.cpp head.cpp head_commands.cpp head_groups.cpp head_nodes.cpp
  head_peers.cpp head_recovery.cpp head_saving.cpp head_server.cpp holdbacks.cpp holders.cpp
  head_memory.cpp journal_check.cpp user_links.cpp
  journal.cpp leases.cpp ledger.cpp ledger_loans.cpp nodes.cpp placer.cpp preemption.cpp
  presence.cpp recalls.cpp recent_output.cpp scopes.cpp seating.cpp shares.cpp users.cpp vetting.cpp
  wait_queue.cpp wishes.cpp workers.cpp)
target_sources(tuned_runtime PRIVATE
  deadlocks.cpp head_deadlocks.cpp head_handover.cpp wait_graph.cpp)
target_sources(tuned_runtime PRIVATE
  handovers.cpp head_references.cpp object_places.cpp references.cpp)
