tuned_test(recovery_test head_restart_test.cpp journal_test.cpp node_loss_test.cpp)
target_link_libraries(recovery_test PRIVATE tuned_test_hosts)
target_compile_definitions(recovery_test PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/support/fixtures")

tuned_test(durable_faults_test durable_faults_test.cpp)
