add_subdirectory(proto)

tuned_layer(tuned_tune proto space search schedule analysis storage trainable experiment)
target_sources(tuned_tune PRIVATE web/page.cpp run.cpp)
tuned_embed(tuned_tune chart_library ${CHART_JS_FILE})
tuned_embed(tuned_tune page_style web/assets/page.css)
tuned_embed(tuned_tune page_script web/assets/elements.js web/assets/axes.js
  web/assets/importance.js web/assets/plots.js web/assets/experiment.js)
target_include_directories(tuned_tune PUBLIC include)
target_link_libraries(tuned_tune
  PUBLIC tuned_runtime tuned_tune_messages
  PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json Boost::headers Eigen3::Eigen
    PkgConfig::nlopt)
# Under a name of its own, our Eigen is never mixed with one that a user built for other processors.
set_source_files_properties(search/cma_es.cpp search/gp/gaussian_process.cpp PROPERTIES
  COMPILE_DEFINITIONS "Eigen=TunedEigen;EIGEN_NO_DEBUG;EIGEN_DONT_PARALLELIZE"
  SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(tuned_tune PRIVATE ${tuned_tune_headers})
