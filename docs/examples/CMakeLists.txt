find_package(ZLIB REQUIRED)

add_library(perceptron STATIC images.cpp perceptron.cpp)
tuned_own_target(perceptron)
target_link_libraries(perceptron PRIVATE Eigen3::Eigen ZLIB::ZLIB)
target_compile_definitions(perceptron PRIVATE EIGEN_NO_DEBUG)
# On some processors, GCC warns about its own vector headers once Eigen has inlined them.
target_compile_options(perceptron PRIVATE -O3 -march=native -Wno-error
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

foreach(example ask_tell counter pipeline pool search word_count fashion_mnist)
  add_executable(${example} ${example}.cpp)
  tuned_own_target(${example})
  target_link_libraries(${example} PRIVATE tuned::tuned)
endforeach()
target_link_libraries(fashion_mnist PRIVATE perceptron)
