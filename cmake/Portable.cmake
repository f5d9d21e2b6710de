# The C++ libraries that the release has inside, where they never meet a user's other versions.
# packaging/release/ sets TUNED_PORTABLE, and gives the toolchain and the folders named here.

function(tuned_inner_library target type)
  add_library(${target} ${type} ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_STANDARD 20)
  target_compile_options(${target} PRIVATE -w -fno-semantic-interposition)
endfunction()

include_directories(SYSTEM ${TUNED_TOOLCHAIN}/include)
link_directories(${TUNED_TOOLCHAIN}/lib)
# Before glibc 2.34 these are libraries of their own.
link_libraries(Threads::Threads rt ${CMAKE_DL_LIBS})
add_link_options(LINKER:--as-needed LINKER:--build-id LINKER:-rpath-link,${TUNED_TOOLCHAIN}/lib)

set(caf ${TUNED_CAF_SOURCE}/libcaf_core)
set(CAF_LOG_LEVEL QUIET)
configure_file(${TUNED_CAF_SOURCE}/cmake/build_config.hpp.in caf/caf/detail/build_config.hpp @ONLY)
file(GLOB_RECURSE sources ${caf}/src/*.cpp)
tuned_inner_library(tuned_caf STATIC ${sources})
target_include_directories(tuned_caf SYSTEM PUBLIC ${caf} ${PROJECT_BINARY_DIR}/caf)
set_target_properties(tuned_caf PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(${caf}/src/detail/ripemd_160.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON) # It has macros of one letter.

# The program shares the library's Protobuf, so that one is exported, in a namespace of its own.
# Version 3.21 is the last that needs no Abseil.
add_library(protobuf::libprotobuf INTERFACE IMPORTED)
target_include_directories(protobuf::libprotobuf INTERFACE ${TUNED_PROTOBUF_SOURCE}/src)
target_compile_definitions(protobuf::libprotobuf INTERFACE google=tuned_google)
add_executable(protobuf::protoc IMPORTED)
set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION ${TUNED_TOOLCHAIN}/bin/protoc)
file(STRINGS ${TUNED_PROTOBUF_SOURCE}/cmake/libprotobuf-lite.cmake sources REGEX "\\.cc$")
list(TRANSFORM sources REPLACE "^.*}" ${TUNED_PROTOBUF_SOURCE})
tuned_inner_library(tuned_protobuf OBJECT ${sources})
target_link_libraries(tuned_protobuf PRIVATE protobuf::libprotobuf)

file(CONFIGURE OUTPUT fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
namespace fmt::detail {
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
}
template auto fmt::locale_ref::get<std::locale>() const -> std::locale;
]])
tuned_inner_library(tuned_fmt STATIC ${PROJECT_BINARY_DIR}/fmt.cpp)
add_library(fmt::fmt ALIAS tuned_fmt)

# These are only headers.
add_library(Boost::headers INTERFACE IMPORTED)
set(Boost_INCLUDE_DIRS ${TUNED_TOOLCHAIN}/include)
add_library(spdlog::spdlog INTERFACE IMPORTED)
target_link_libraries(spdlog::spdlog INTERFACE fmt::fmt)
add_library(PkgConfig::httplib INTERFACE IMPORTED)

# Call it once the library is defined.
function(tuned_seal_library target)
  set(exports ${PROJECT_SOURCE_DIR}/packaging/release/exports.map)
  target_link_libraries(${target} PRIVATE tuned_protobuf)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  # Users link the C++ library that lies beside it, since their compiler's may be too old for it.
  target_link_libraries(${target} INTERFACE
    $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libstdc++.so.6>)
endfunction()
set(tuned_more_link_flags " -l:libstdc++.so.6") # The same, for pkg-config.

# Users need no cereal of their own.
install(DIRECTORY ${TUNED_TOOLCHAIN}/include/cereal TYPE INCLUDE)
install(DIRECTORY ${cereal_DIR} DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake)
