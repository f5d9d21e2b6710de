// Lets Eigen's Matrix and Array travel. Include it in each file that sends or receives one, and add
// Eigen to your own build, as with the CMake target Eigen3::Eigen.
#pragma once

#include <Eigen/Core>
#include <tuned/tuned.hpp>

#ifdef TUNED_BUILD_IS_SUPPORTED
#include <tuned/detail/eigen_codecs.hpp>
#endif
