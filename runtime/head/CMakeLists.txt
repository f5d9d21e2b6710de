target_sources(tuned_runtime PRIVATE
  accounts.cpp actors.cpp arrangement.cpp command_handler.cpp deadlocks.cpp directory.cpp
  env_hook.cpp explanation.cpp forecast.cpp forwarding.cpp group_controller.cpp group_life.cpp
  groups.cpp handovers.cpp head.cpp head_server.cpp head_state.cpp holdbacks.cpp holders.cpp
  journal.cpp journal_check.cpp leases.cpp ledger.cpp ledger_loans.cpp memory_limiter.cpp
  node_controller.cpp nodes.cpp object_places.cpp peer_controller.cpp placer.cpp preemption.cpp
  presence.cpp recalls.cpp recent_output.cpp recovery.cpp reference_tracker.cpp references.cpp
  request_handler.cpp saving.cpp scopes.cpp seating.cpp shares.cpp teardown.cpp user_links.cpp
  users.cpp vetting.cpp wait_graph.cpp wait_queue.cpp wishes.cpp workers.cpp)
