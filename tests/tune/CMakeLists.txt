tuned_test(tune_test
  analysis/confirmation_plan_test.cpp schedule/all_goals_test.cpp search/pareto/pareto_test.cpp
  experiment/life_test.cpp experiment/progress/render_test.cpp schedule/asha_test.cpp
  schedule/auto_schedule_test.cpp
  schedule/schedulers_test.cpp search/methods_test.cpp search/search_test.cpp
  search/searchers_test.cpp space/space_test.cpp storage/database/record_test.cpp
  search/discrete_test.cpp space/expression_test.cpp)
tuned_cluster_test(tune_run_test
  experiment/algorithms_test.cpp experiment/failures_test.cpp experiment/files_test.cpp
  experiment/functions_test.cpp experiment/limits_test.cpp experiment/options_test.cpp
  experiment/steering_test.cpp)
tuned_test(tune_signals_test experiment/signals_test.cpp)

tuned_test(ranking_test
  analysis/front_test.cpp analysis/confirmation_test.cpp
  analysis/order_test.cpp storage/changes/changes_test.cpp storage/changes/stage_plan_test.cpp
  storage/changes/space_change_test.cpp storage/sources/sources_test.cpp cli/rerun_test.cpp)
target_compile_definitions(ranking_test PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/support/fixtures/")
tuned_cluster_test(ranking_run_test storage/changes/trainables_test.cpp)
tuned_test(stray_files_test trainable/stray_files_test.cpp)
tuned_test(stop_failures_test experiment/stop_failures_test.cpp)
