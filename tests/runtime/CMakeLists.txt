add_library(stand_in_nvml MODULE node/host/programs/stand_in_nvml.cpp)
tuned_test_code(stand_in_nvml)
set_target_properties(stand_in_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)

tuned_test(runtime_test
  auth/redial_test.cpp base/files/file_error_test.cpp client/pools/pool_life_test.cpp
  client/pools/pool_test.cpp env/environment_test.cpp env/layers_test.cpp head/hook_test.cpp
  head/workloads/deadlock_test.cpp node/host/gpus_test.cpp node/host/hardware_test.cpp)
target_compile_definitions(runtime_test PRIVATE
  DRIVER_FOLDER="$<TARGET_FILE_DIR:stand_in_nvml>" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  SAMPLE_PROGRAM="$<TARGET_FILE:sample_program_1>")
add_dependencies(runtime_test sample_program_1 stand_in_nvml)
