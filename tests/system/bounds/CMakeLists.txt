tuned_test(bounds_test decisions_test.cpp starting_test.cpp users_test.cpp)
target_compile_definitions(bounds_test PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/support/fixtures")
