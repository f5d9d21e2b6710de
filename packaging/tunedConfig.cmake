# Read by find_package(tuned). Gives the target tuned::tuned.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(cereal HINTS ${CMAKE_CURRENT_LIST_DIR}/../cereal) # The release has it there.

include(${CMAKE_CURRENT_LIST_DIR}/tunedTargets.cmake)
