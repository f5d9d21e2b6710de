tuned_test(launch_test cluster_file_test.cpp idle_test.cpp local_test.cpp scaling_test.cpp)
target_link_libraries(launch_test PRIVATE tuned_cluster)

tuned_second_tier_test(launch_servers_test slurm_test.cpp ssh_test.cpp)
target_compile_definitions(launch_servers_test PRIVATE
  EXAMPLES="${PROJECT_SOURCE_DIR}/docs/examples/")
