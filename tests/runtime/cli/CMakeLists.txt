tuned_test(cli_test cli_test.cpp)
