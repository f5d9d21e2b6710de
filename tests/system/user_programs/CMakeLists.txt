# A user's program, its private library and a module, each in two versions, as before and after a rebuild.
foreach(version 1 2)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/version_${version})
  add_library(sample_library_${version} SHARED programs/sample_library.cpp)
  add_executable(sample_program_${version}
    programs/sample_version.cpp $<TARGET_OBJECTS:sample_main>)
  target_link_libraries(sample_program_${version} PRIVATE tuned::tuned sample_library_${version})
  add_library(sample_module_${version} MODULE
    programs/sample_version.cpp $<TARGET_OBJECTS:sample_module>)
  target_link_libraries(sample_module_${version} PRIVATE tuned::tuned)
  foreach(target sample_library_${version} sample_module_${version} sample_program_${version})
    tuned_test_code(${target})
    target_compile_definitions(${target} PRIVATE SAMPLE_VERSION=${version})
    string(REGEX REPLACE "_[12]$" "" name ${target})
    set_target_properties(${target} PROPERTIES
      OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
  endforeach()
  set_target_properties(sample_program_${version} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;${TUNED_LIBRARY_DIR}")
endforeach()
# DT_RPATH, which beats LD_LIBRARY_PATH, in place of DT_RUNPATH.
target_link_options(sample_program_2 PRIVATE LINKER:--disable-new-dtags)

add_library(sample_main OBJECT programs/sample_main.cpp)
add_library(sample_module OBJECT programs/sample_module.cpp)
add_executable(sample_host programs/sample_host.cpp)
target_link_libraries(sample_main PRIVATE tuned::tuned)
target_link_libraries(sample_module PRIVATE tuned::tuned)
target_link_libraries(sample_host PRIVATE ${CMAKE_DL_LIBS})
foreach(target sample_main sample_module sample_host)
  tuned_test_code(${target})
endforeach()

tuned_test(programs_test code_test.cpp nodes_test.cpp owners_test.cpp)
target_compile_definitions(programs_test PRIVATE
  SAMPLES="${CMAKE_CURRENT_BINARY_DIR}" LIBRARY_FOLDER="${TUNED_LIBRARY_DIR}")
add_dependencies(programs_test sample_program_1 sample_program_2 sample_module_1 sample_module_2
  sample_host)
