# Builds of one library, each in a folder of its own under the same name.
function(answer_library target type number name)
  add_library(${target} ${type} programs/answer.cpp)
  tuned_test_code(${target})
  target_compile_definitions(${target} PRIVATE ANSWER=${number} FUNCTION=${name}_answer)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
endfunction()

answer_library(library_1 SHARED 1 library)
answer_library(library_2 SHARED 2 library)
answer_library(dependency_30 SHARED 30 dependency)
answer_library(module_100 MODULE 100 module)
answer_library(module_200 MODULE 200 module)
foreach(module module_100 module_200)
  target_compile_definitions(${module} PRIVATE HAS_DEPENDENCY)
  target_link_libraries(${module} PRIVATE dependency_30)
endforeach()
target_link_options(module_100 PRIVATE LINKER:--disable-new-dtags)
target_link_options(module_200 PRIVATE LINKER:--build-id=none)

# Without a SONAME, a program needs it by its whole path. Its symbols have versions.
answer_library(library_by_path MODULE 3 library)
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/versions.map CONTENT "V1 { global: *; };")
target_link_options(library_by_path PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map)

add_library(traveller_code OBJECT programs/traveller.cpp)
tuned_test_code(traveller_code)
target_include_directories(traveller_code PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
add_dependencies(traveller_code tuned_runtime_messages)

function(traveller target)
  add_executable(${target} $<TARGET_OBJECTS:traveller_code>)
  target_link_libraries(${target} PRIVATE ${ARGN} protobuf::libprotobuf ${CMAKE_DL_LIBS})
  string(TOUPPER ${target} macro)
  target_compile_definitions(code_test PRIVATE ${macro}="$<TARGET_FILE:${target}>")
  add_dependencies(code_test ${target})
endfunction()

tuned_test(code_test code_test.cpp)
traveller(traveller tuned::tuned library_1 -Wl,--enable-new-dtags)
traveller(traveller_with_rpath tuned::tuned library_1 -Wl,--disable-new-dtags -no-pie)
traveller(traveller_by_path tuned::tuned $<TARGET_FILE:library_by_path>)
traveller(traveller_without_entry tuned_library library_1)
add_dependencies(traveller_by_path library_by_path)
add_dependencies(code_test library_2 module_100 module_200)
target_compile_definitions(code_test PRIVATE BUILT="${CMAKE_CURRENT_BINARY_DIR}")
tuned_test(hash_cache_test hash_cache_test.cpp)
