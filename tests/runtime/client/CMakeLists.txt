tuned_cluster_test(client_test
  actors/actors_test.cpp fast_paths_test.cpp groups/placement_test.cpp tasks/tasks_test.cpp)
tuned_test(backup_file_test objects/backup_file_test.cpp)
tuned_cluster_test(long_lived_test actors/cancel_test.cpp actors/durable_test.cpp)
