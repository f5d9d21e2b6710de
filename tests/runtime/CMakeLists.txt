add_library(stand_in_nvml MODULE stand_in_nvml.cpp)
tuned_test_code(stand_in_nvml)
set_target_properties(stand_in_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)

tuned_test(environment_test
  environment_test.cpp gpus_test.cpp hardware_test.cpp hook_test.cpp layers_test.cpp
  pool_life_test.cpp pool_test.cpp)
target_compile_definitions(environment_test PRIVATE
  DRIVER_FOLDER="$<TARGET_FILE_DIR:stand_in_nvml>" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  SAMPLE_PROGRAM="$<TARGET_FILE:sample_program_1>")
add_dependencies(environment_test sample_program_1 stand_in_nvml)
