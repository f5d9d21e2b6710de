# For packages whose own check refuses a later major version.
function(tuned_need_version package least)
  if(${package}_VERSION VERSION_LESS least)
    message(FATAL_ERROR "tuned needs ${package} ${least} or later, but found ${${package}_VERSION}.")
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(cereal 1.3.2 REQUIRED)
find_package(SQLite3 3.40 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
tuned_need_version(Eigen3 3.4)
pkg_check_modules(nlopt REQUIRED IMPORTED_TARGET nlopt>=2.7)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2) # 2022-06-01, which calls itself 0.0.0, or later.
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp>=0.7)
# From CMake's cache its -isystem flag comes in another place, and all would be compiled again.
unset(zmq_FOUND CACHE)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq>=4.3.4)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium>=1.0.18)
# Not linked by pkg-config, whose flags are those for building utf8proc itself.
pkg_check_modules(utf8proc REQUIRED libutf8proc>=2.6)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

find_file(CHART_JS_FILE chart.min.js REQUIRED
  PATHS /usr/share/javascript/chart.js DOC "Chart.js 3, which the report and the dashboard embed")

if(TUNED_PORTABLE)
  include(cmake/Portable.cmake) # It compiles the others into tuned.
  return()
endif()

# From 22 on, only Protobuf's own file knows which parts of Abseil to link.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
tuned_need_version(Protobuf 3.21)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt 9.1 REQUIRED)
find_package(spdlog 1.10 REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib>=0.11)
pkg_check_modules(dw REQUIRED libdw>=0.188)

# Debian's CAF has neither a CMake nor a pkg-config file.
find_path(CAF_INCLUDE_DIR caf/actor_system.hpp REQUIRED)
file(STRINGS ${CAF_INCLUDE_DIR}/caf/config.hpp caf_version REGEX "^#define CAF_VERSION ")
if(NOT caf_version MATCHES " 17[0-9][0-9]$")  # 1706 is 0.17.6.
  message(FATAL_ERROR "tuned needs CAF 0.17.x, but ${CAF_INCLUDE_DIR}/caf/config.hpp is of another "
    "version (${caf_version}). Install libcaf-dev of Debian 12 or 13, or set CAF_INCLUDE_DIR and "
    "CAF_CORE_LIBRARY to a build of 0.17.6.")
endif()
find_library(CAF_CORE_LIBRARY caf_core REQUIRED)
add_library(tuned_caf SHARED IMPORTED)
set_target_properties(tuned_caf PROPERTIES
  IMPORTED_LOCATION ${CAF_CORE_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${CAF_INCLUDE_DIR})
