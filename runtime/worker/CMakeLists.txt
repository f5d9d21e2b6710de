target_sources(tuned_runtime PRIVATE executor.cpp followers.cpp this_worker.cpp worker.cpp)
target_sources(tuned_runtime PRIVATE saved_variables.cpp task_folder.cpp)
target_sources(tuned_runtime PRIVATE busy_reader.cpp handle_exchange.cpp)
