tuned_test(ranking_test changes_test.cpp order_test.cpp stage_plan_test.cpp)
target_compile_definitions(ranking_test PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/support/fixtures/")
tuned_cluster_test(ranking_run_test trainables_test.cpp)
