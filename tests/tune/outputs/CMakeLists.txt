tuned_test(outputs_test outputs_test.cpp)
