tuned_test(command_test
  any_program_test.cpp checkpoints_test.cpp endings_test.cpp files_test.cpp instances_test.cpp
  iterations_test.cpp
  metrics_file_test.cpp open_files_test.cpp reader_test.cpp run_test.cpp save_order_test.cpp source_test.cpp
  words_test.cpp)
target_link_libraries(command_test PRIVATE tuned_program)
tuned_second_tier_test(torch_test torch_test.cpp)
foreach(test command_test torch_test)
  target_compile_definitions(${test} PRIVATE
    OUTPUTS="${CMAKE_CURRENT_SOURCE_DIR}/outputs/" PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs/")
endforeach()
