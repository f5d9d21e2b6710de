tuned_test(head_test head_test.cpp ledger_test.cpp)
