tuned_test(outputs_test outputs_test.cpp)
target_compile_definitions(outputs_test PRIVATE FAILING_CALLS="$<TARGET_FILE:failing_calls>")
add_dependencies(outputs_test failing_calls)
