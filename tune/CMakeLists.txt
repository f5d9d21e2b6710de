add_subdirectory(proto)

tuned_layer(tuned_tune
  disk/file_kinds.cpp
  disk/log_limit.cpp
  disk/notes.cpp
  disk/outputs.cpp
  disk/path_patterns.cpp
  experiment/experiment.cpp
  experiment/experiment_life.cpp
  experiment/experiment_orders.cpp
  experiment/failure_streak.cpp
  experiment/input.cpp
  experiment/results.cpp
  experiment/run.cpp
  experiment/setup.cpp
  experiment/signal_watch.cpp
  experiment/spare_samples.cpp
  experiment/trial_actor.cpp
  experiment/trial_life.cpp
  proto/convert.cpp
  report/display.cpp
  report/page.cpp
  report/remarks.cpp
  report/render.cpp
  schedule/asha.cpp
  schedule/hyperband.cpp
  schedule/median_rule.cpp
  schedule/pbt.cpp
  schedule/stop_rules.cpp
  search/ask_tell.cpp
  search/auto_search.cpp
  search/cma_es.cpp
  search/desk.cpp
  search/gp/close_step.cpp
  search/gp/process.cpp
  search/gp/survey.cpp
  search/gp/wide_step.cpp
  search/grid_search.cpp
  search/model/crash_map.cpp
  search/model/descent.cpp
  search/model/encoding.cpp
  search/model/history.cpp
  search/model/method_searcher.cpp
  search/model/question.cpp
  search/proposer.cpp
  search/random_search.cpp
  search/sobol.cpp
  search/tpe.cpp
  space/bell.cpp
  space/check.cpp
  space/combinations.cpp
  space/conditions.cpp
  space/domain.cpp
  space/params.cpp
  space/space.cpp
  storage/attempts.cpp
  storage/claim.cpp
  storage/code.cpp
  storage/continuation.cpp
  storage/damage.cpp
  storage/directory_lock.cpp
  storage/distant_scratch.cpp
  storage/errands.cpp
  storage/file_system.cpp
  storage/flusher.cpp
  storage/identity.cpp
  storage/json.cpp
  storage/lock_owner.cpp
  storage/log_copy.cpp
  storage/log_guard.cpp
  storage/mending.cpp
  storage/overview.cpp
  storage/record.cpp
  storage/record_file.cpp
  storage/record_format.cpp
  storage/record_revisions.cpp
  storage/record_runs.cpp
  storage/schema.cpp
  storage/shipped_logs.cpp
  storage/stage_plan.cpp
  storage/storage.cpp
  storage/storage_actor.cpp
  storage/stored_files.cpp
  storage/stored_trial.cpp
  storage/summary.cpp
  storage/transfer.cpp
  storage/upload/folder_target.cpp
  storage/upload/lineage.cpp
  storage/upload/mirror.cpp
  storage/upload/parcel.cpp
  storage/upload/rclone_target.cpp
  storage/visible_scratch.cpp
  terms/errors.cpp
  terms/words.cpp
  trainable/attempt.cpp
  trainable/checkpoint_links.cpp
  trainable/disk_watch.cpp
  trainable/parent_folders.cpp trainable/redirection.cpp
  trainable/shipped_copies.cpp
  trainable/stray_files.cpp
  trainable/trial.cpp
  trainable/trial_folder.cpp)
tuned_embed(tuned_tune chart_library ${CHART_JS_FILE})
tuned_embed(tuned_tune page_style report/web/page.css)
tuned_embed(tuned_tune page_script report/web/elements.js report/web/axes.js
  report/web/importance.js report/web/plots.js report/web/experiment.js)
target_include_directories(tuned_tune PUBLIC include)
target_link_libraries(tuned_tune
  PUBLIC tuned_runtime tuned_tune_messages
  PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json Boost::headers Eigen3::Eigen
    PkgConfig::nlopt)
# Under a name of its own, our Eigen is never mixed with one that a user built for other processors.
set_source_files_properties(search/cma_es.cpp search/gp/process.cpp PROPERTIES
  COMPILE_DEFINITIONS "Eigen=TunedEigen;EIGEN_NO_DEBUG;EIGEN_DONT_PARALLELIZE"
  SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(tuned_tune PRIVATE ${tuned_protobuf_headers})
