// The program "gpus" prints a line for each of NVML's devices, in its order: the UUID, 1 or 0 for
// whether MIG is on, and the UUIDs of its MIG devices. One that cannot be used gets an empty line.
#pragma once

namespace tuned::runtime {

inline constexpr const char* nvml_library = "libnvidia-ml.so.1";
/// The last line of a whole list.
inline constexpr const char* end_of_gpus = "end";

}  // namespace tuned::runtime
