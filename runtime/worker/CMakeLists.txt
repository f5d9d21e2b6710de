target_sources(tuned_runtime PRIVATE executor.cpp this_worker.cpp worker.cpp)
