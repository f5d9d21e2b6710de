tuned_test(tune_storage_test
  transfer/lost_node_test.cpp transfer/push_test.cpp upload/upload_test.cpp
  PROPERTIES TIMEOUT 300)

tuned_test(outputs_test transfer/outputs_test.cpp)
target_compile_definitions(outputs_test PRIVATE FAILING_CALLS="$<TARGET_FILE:failing_calls>")
add_dependencies(outputs_test failing_calls)

tuned_test(trial_folder_test tables/event_file_test.cpp tables/kept_checkpoints_test.cpp)
# One at a time, since the first installs TensorBoard.
tuned_second_tier_test(tensorboard_test tables/tensorboard_test.cpp
  PROPERTIES RESOURCE_LOCK tensorboard)
