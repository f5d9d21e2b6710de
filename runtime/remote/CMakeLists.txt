target_sources(tuned_runtime PRIVATE
  actor_thread.cpp log.cpp process_limits.cpp proxy.cpp redial.cpp ticket.cpp)
