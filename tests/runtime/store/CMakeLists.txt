tuned_test(store_test
  files/cache_limit_test.cpp files/files_test.cpp measuring_test.cpp objects/objects_test.cpp
  scratch/scratch_test.cpp)
