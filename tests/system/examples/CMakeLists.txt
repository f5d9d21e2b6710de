tuned_test(examples_test examples_test.cpp)
target_link_libraries(examples_test PRIVATE perceptron)
target_compile_definitions(examples_test PRIVATE
  ASK_TELL="$<TARGET_FILE:ask_tell>" COUNTER="$<TARGET_FILE:counter>" POOL="$<TARGET_FILE:pool>"
  PIPELINE="$<TARGET_FILE:pipeline>"
  SEARCH="$<TARGET_FILE:search>" WORD_COUNT="$<TARGET_FILE:word_count>"
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(examples_test ask_tell counter pipeline pool search word_count)
