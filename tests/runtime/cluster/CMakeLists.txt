tuned_test(launch_test
  autoscaler/idle_test.cpp autoscaler/scaling_test.cpp cluster_file_test.cpp ssh/local_test.cpp)
target_link_libraries(launch_test PRIVATE tuned_cluster)

tuned_second_tier_test(launch_servers_test slurm/slurm_test.cpp ssh/ssh_test.cpp)
target_compile_definitions(launch_servers_test PRIVATE
  EXAMPLES="${PROJECT_SOURCE_DIR}/docs/examples/")
