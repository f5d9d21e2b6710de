tuned_test(delivery_test decisions_test.cpp drain_test.cpp exit_test.cpp)
target_compile_definitions(delivery_test PRIVATE LEAVER="$<TARGET_FILE:hosts_leaver>")
add_dependencies(delivery_test hosts_leaver)
