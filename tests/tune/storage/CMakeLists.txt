tuned_test(tune_storage_test lost_node_test.cpp push_test.cpp upload_test.cpp PROPERTIES TIMEOUT 300)
