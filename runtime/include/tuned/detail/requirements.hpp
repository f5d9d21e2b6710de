// Stops a build that could not work with the library, and says why.
#pragma once

#include <cstddef>  // Defines the standard library's own macros.

#if __cplusplus < 202002L
#error "tuned needs C++20. Compile with -std=c++20 or later, or link the CMake target tuned::tuned."
#elif defined(_GLIBCXX_USE_CXX11_ABI) && _GLIBCXX_USE_CXX11_ABI == 0
#error "tuned needs the current std::string. Compile without -D_GLIBCXX_USE_CXX11_ABI=0."
#else
#define TUNED_BUILD_IS_SUPPORTED
#endif
