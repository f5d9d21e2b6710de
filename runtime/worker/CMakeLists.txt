target_sources(tuned_runtime PRIVATE executor.cpp followers.cpp this_worker.cpp worker.cpp)
