target_sources(tuned_runtime PRIVATE
  actor_channel.cpp actor_handle.cpp cluster.cpp connect.cpp connection.cpp demand.cpp
  environment.cpp group_handle.cpp head_link.cpp launches.cpp lease.cpp lending.cpp listings.cpp
  object_copies.cpp object_handle.cpp outcome.cpp pool_channel.cpp pool_handle.cpp pool_life.cpp
  pool_sizes.cpp private_cluster.cpp scope.cpp services.cpp session.cpp shipped_files.cpp
  spawn_message.cpp standing.cpp steady_file.cpp task_queue.cpp
  task_shapes.cpp type_names.cpp variable_watch.cpp worker_link.cpp)
target_sources(tuned_runtime PRIVATE forks.cpp)
target_sources(tuned_runtime PRIVATE delivery.cpp)
target_sources(tuned_runtime PRIVATE reference_counter.cpp reference_counts.cpp)
