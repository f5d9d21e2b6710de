tuned_users_test(sharing_test
  commands_test.cpp guards_test.cpp reach_test.cpp users_test.cpp variables_test.cpp)
