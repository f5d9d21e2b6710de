add_library(failing_calls MODULE programs/failing_calls.cpp)
tuned_test_code(failing_calls)

tuned_test(overwriting_test
  damaged_record_test.cpp failing_calls_test.cpp lost_folder_test.cpp two_hosts_test.cpp)
target_compile_definitions(overwriting_test PRIVATE FAILING_CALLS="$<TARGET_FILE:failing_calls>")
add_dependencies(overwriting_test failing_calls)
