tuned_test(reference_logic_test head_test.cpp logic_test.cpp)
tuned_cluster_test(references_test lifetimes_test.cpp)
tuned_test(reference_faults_test faults_test.cpp)
