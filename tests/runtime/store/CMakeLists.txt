tuned_test(store_test
  cache_limit_test.cpp file_error_test.cpp files_test.cpp objects_test.cpp scratch_test.cpp)
