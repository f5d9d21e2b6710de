tuned_test(dataflow_test nodes_test.cpp)
