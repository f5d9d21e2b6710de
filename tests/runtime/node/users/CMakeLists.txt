tuned_users_test(unix_users_test
  bounds_test.cpp isolation_test.cpp public_paths_test.cpp starting_test.cpp strangers_test.cpp)
target_compile_definitions(unix_users_test PRIVATE LIBRARY_FOLDER="${TUNED_LIBRARY_DIR}")
