add_library(probe_library SHARED programs/probe_library.cpp)
tuned_test_code(probe_library)

add_executable(probe programs/probe.cpp)
tuned_test_code(probe)
target_link_libraries(probe PRIVATE probe_library tuned::tuned)

# The loader cannot start this one: nothing tells it where its library is.
add_executable(probe_without_library ${PROJECT_SOURCE_DIR}/runtime/process/entry/worker_main.cpp)
target_link_libraries(probe_without_library PRIVATE -Wl,--no-as-needed probe_library)
set_target_properties(probe_without_library PROPERTIES SKIP_BUILD_RPATH ON)

tuned_test(spawner_test spawner_test.cpp tree_memory_test.cpp)
add_dependencies(spawner_test probe probe_without_library)
target_compile_definitions(spawner_test PRIVATE
  PROBE="$<TARGET_FILE:probe>" PROBE_WITHOUT_LIBRARY="$<TARGET_FILE:probe_without_library>")

tuned_cluster_test(memory_test memory_test.cpp)
