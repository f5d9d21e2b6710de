tuned_cluster_test(client_test
  actors/actors_test.cpp fast_paths_test.cpp groups/placement_test.cpp tasks/tasks_test.cpp)
