tuned_test(search_file_test arguments_test.cpp program_gets_test.cpp search_file_test.cpp
  conditions_test.cpp)
target_link_libraries(search_file_test PRIVATE tuned_program)
