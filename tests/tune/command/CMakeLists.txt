tuned_test(command_test
  checkpoints_test.cpp files_test.cpp instances_test.cpp
  reader_test.cpp run_test.cpp words_test.cpp)
target_link_libraries(command_test PRIVATE tuned_file)
target_compile_definitions(command_test PRIVATE OUTPUTS="${CMAKE_CURRENT_SOURCE_DIR}/outputs/")
