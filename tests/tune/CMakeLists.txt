tuned_test(tune_test
  experiment/life_test.cpp experiment/render_test.cpp schedule/asha_test.cpp
  schedule/schedulers_test.cpp search/methods_test.cpp search/search_test.cpp
  search/searchers_test.cpp space/space_test.cpp storage/record_test.cpp)
tuned_cluster_test(tune_run_test
  run/algorithms_test.cpp run/failures_test.cpp run/files_test.cpp run/limits_test.cpp
  run/options_test.cpp run/steering_test.cpp)
tuned_test(tune_signals_test run/signals_test.cpp)
