tuned_test(command_test
  any_program_test.cpp arguments/words_test.cpp checkpoints/busy_machine_test.cpp
  checkpoints/checkpoints_test.cpp
  checkpoints/save_order_test.cpp endings_test.cpp files_test.cpp instances_test.cpp
  open_files_test.cpp output/iterations_test.cpp output/metrics_file_test.cpp
  output/reader_test.cpp output/source_test.cpp run_test.cpp)
target_link_libraries(command_test PRIVATE tuned_program)
tuned_second_tier_test(torch_test torch_test.cpp)
foreach(test command_test torch_test)
  target_compile_definitions(${test} PRIVATE
    OUTPUTS="${CMAKE_CURRENT_SOURCE_DIR}/data/" PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs/")
endforeach()
tuned_test(command_starter_test command_starter_test.cpp)
target_link_libraries(command_starter_test PRIVATE tuned_program)
