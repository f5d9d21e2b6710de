target_sources(tuned_runtime PRIVATE
  actors.cpp arrangement.cpp group_life.cpp head.cpp head_server.cpp leases.cpp
  ledger.cpp nodes.cpp placer.cpp relay.cpp scopes.cpp workers.cpp groups.cpp)
