tuned_test(environment_test environment_test.cpp hardware_test.cpp)
