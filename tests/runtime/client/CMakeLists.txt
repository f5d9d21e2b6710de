tuned_cluster_test(client_test actors_test.cpp fast_paths_test.cpp placement_test.cpp tasks_test.cpp)
