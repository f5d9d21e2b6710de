tuned_program_part(tuned_command
  blanks.cpp checkpoints.cpp child.cpp documents.cpp execution.cpp folds.cpp headings.cpp iterations.cpp line_joiner.cpp
  line_kind.cpp many_runs.cpp metrics_file.cpp missed_values.cpp numbers.cpp one_run.cpp output_history.cpp pairs.cpp
  patterns.cpp placeholders.cpp reader.cpp run_follower.cpp save_history.cpp save_order.cpp
  save_watch.cpp scanner.cpp screen.cpp selector.cpp shell_words.cpp source.cpp termination.cpp trainable.cpp
  subjects.cpp units.cpp)
target_link_libraries(tuned_command PRIVATE Boost::headers nlohmann_json::nlohmann_json)
