add_executable(holder programs/holder.cpp)
tuned_test_code(holder)
target_link_libraries(holder PRIVATE tuned::tuned)

tuned_test(leftovers_test caches_test.cpp kills_test.cpp
  ${PROJECT_SOURCE_DIR}/tests/system/hosts/processes.cpp)
add_dependencies(leftovers_test holder)
target_compile_definitions(leftovers_test PRIVATE HOLDER="$<TARGET_FILE:holder>")
