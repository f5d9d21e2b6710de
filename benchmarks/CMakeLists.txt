add_executable(tuned_workloads memory.cpp workloads.cpp)
tuned_own_target(tuned_workloads)
target_link_libraries(tuned_workloads PRIVATE tuned::tuned)

add_executable(tuned_epochs search/epochs.cpp)
tuned_own_target(tuned_epochs)
target_link_libraries(tuned_epochs PRIVATE tuned::tuned perceptron)

add_executable(tuned_search
  search/main.cpp search/other_objectives.cpp search/shared_objectives.cpp)
tuned_own_target(tuned_search)
target_link_libraries(tuned_search PRIVATE tuned::tuned)

add_executable(tuned_job growth/job.cpp)
tuned_own_target(tuned_job)
target_link_libraries(tuned_job PRIVATE tuned::tuned)

add_executable(tuned_usage growth/usage.cpp)
tuned_own_target(tuned_usage)
