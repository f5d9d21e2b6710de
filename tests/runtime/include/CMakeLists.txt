tuned_test(values_test round_trip_test.cpp users_types_test.cpp entries_test.cpp)
tuned_test(handles_test handles_test.cpp)
tuned_test(aggregates_test aggregates_test.cpp)
tuned_test(eigen_test eigen_test.cpp)
target_link_libraries(eigen_test PRIVATE Eigen3::Eigen)

# Runs the compiler on the `section` of mistakes.inc, with the flags that follow.
function(compile_error_test name section)
  set(includes
    ${PROJECT_SOURCE_DIR}/runtime/include
    $<TARGET_PROPERTY:cereal::cereal,INTERFACE_INCLUDE_DIRECTORIES>)
  set(flags -std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion ${ARGN})
  add_test(NAME CompileErrors.${name} COMMAND ${CMAKE_COMMAND}
    -DCOMPILER=${CMAKE_CXX_COMPILER} "-DFLAGS=${flags}" "-DINCLUDES=${includes}"
    -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/programs/mistakes.inc -DSECTION=${section}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
  set_tests_properties(CompileErrors.${name} PROPERTIES TIMEOUT ${test_timeout_s})
endfunction()

set(pfr -I${PROJECT_BINARY_DIR}/generated)
set(eigen -isystem${EIGEN3_INCLUDE_DIR})
compile_error_test(CorrectCodeCompilesWithoutAWarning CORRECT -Werror ${pfr} ${eigen})
compile_error_test(EachWrongUseOfAnActorGetsOnePlainError ACTORS)
compile_error_test(EachWrongUseOfAPoolGetsOnePlainError POOLS)
compile_error_test(EachWrongTaskGetsOnePlainError TASKS)
compile_error_test(EachWrongUseOfAFutureGetsOnePlainError FUTURES)
compile_error_test(EachValueThatCannotTravelGetsOnePlainError VALUES ${pfr})
compile_error_test(EachStructThatCannotTravelGetsOnePlainError STRUCTS ${pfr})
compile_error_test(WithoutPfrAStructGetsOnePlainError NO_PFR)
compile_error_test(EachWrongUseOfEigenGetsOnePlainError MATRICES ${pfr} ${eigen})
compile_error_test(AnOlderLanguageGetsOnePlainError OLD_LANGUAGE -std=c++17)
compile_error_test(TheOldStringAbiGetsOnePlainError OLD_ABI -D_GLIBCXX_USE_CXX11_ABI=0)
