tuned_test(dataflow_test bounds_test.cpp losses_test.cpp nodes_test.cpp)
