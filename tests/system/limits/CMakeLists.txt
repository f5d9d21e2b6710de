add_executable(large_job large_job.cpp)
tuned_test_code(large_job)
target_link_libraries(large_job PRIVATE tuned::tuned)

tuned_test(limits_test bad_peers_test.cpp limits_test.cpp tickets_test.cpp)
target_compile_definitions(limits_test PRIVATE
  LARGE_JOB="$<TARGET_FILE:large_job>" FIXTURES="${PROJECT_SOURCE_DIR}/tests/support/fixtures/")
add_dependencies(limits_test large_job)
