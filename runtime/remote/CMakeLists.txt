target_sources(tuned_runtime PRIVATE actor_thread.cpp proxy.cpp ticket.cpp)
