target_sources(tuned_runtime PRIVATE descriptors.cpp quota.cpp)
