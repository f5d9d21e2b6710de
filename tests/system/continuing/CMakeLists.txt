tuned_test(continuing_test disks_test.cpp stops_test.cpp)
target_compile_definitions(continuing_test PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/support/fixtures/")
