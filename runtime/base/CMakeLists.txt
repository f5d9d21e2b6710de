target_sources(tuned_runtime PRIVATE table.cpp text.cpp)
