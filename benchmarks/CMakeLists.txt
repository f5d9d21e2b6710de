add_executable(tuned_workloads memory.cpp workloads.cpp)
tuned_own_target(tuned_workloads)
target_link_libraries(tuned_workloads PRIVATE tuned::tuned)
