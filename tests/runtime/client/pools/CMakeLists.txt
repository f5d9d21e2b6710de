tuned_test(pool_keys_test keys_test.cpp)
