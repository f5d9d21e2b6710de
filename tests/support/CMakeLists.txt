add_library(tuned_test_support STATIC process.cpp temporary_folder.cpp test_cluster.cpp)
tuned_test_code(tuned_test_support)
target_compile_definitions(tuned_test_support PRIVATE TUNED_BINARY="$<TARGET_FILE:tuned_cli>")
target_link_libraries(tuned_test_support PRIVATE nlohmann_json::nlohmann_json)

add_executable(with_cluster with_cluster.cpp)
tuned_test_code(with_cluster)
target_link_libraries(with_cluster PRIVATE tuned_test_support)
add_dependencies(with_cluster tuned_cli)
