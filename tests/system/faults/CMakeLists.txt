tuned_test(faults_test nodes_test.cpp stops_test.cpp)
