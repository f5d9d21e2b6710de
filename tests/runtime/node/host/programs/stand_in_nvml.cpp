// Takes the place of NVIDIA's libnvidia-ml.so.1. STAND_IN_GPUS has a letter for each device: `g` is
// a plain one, `m` has two MIG devices, and `x` is forbidden. STAND_IN_FAULT is the status with
// which it fails to start, or "crash". STAND_IN_LOG is a file for the processes that started it.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string_view>

namespace {

enum Status { success = 0, uninitialized = 1, not_supported = 3, no_permission = 4, not_found = 6 };

/// 10 times the GPU's index, plus 1 and the place for a MIG device. It stands in for a pointer.
using Device = std::uintptr_t;

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

char kind_of(Device device) { return setting("STAND_IN_GPUS").at(device / 10); }

bool started = false;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVML's.
extern "C" {

int nvmlInit_v2() {
  std::ofstream(setting("STAND_IN_LOG").data(), std::ios::app) << ::getpid() << '\n';
  const std::string_view fault = setting("STAND_IN_FAULT");
  if (fault == "crash") std::abort();
  started = fault.empty();
  return static_cast<int>(std::strtol(fault.data(), nullptr, 10));
}

int nvmlShutdown() { return success; }

const char* nvmlErrorString(int /*status*/) { return "Driver/library version mismatch"; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(setting("STAND_IN_GPUS").size());
  return started ? success : uninitialized;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  *device = 10 * Device{index};
  return kind_of(*device) == 'x' ? no_permission : success;
}

int nvmlDeviceGetUUID(Device device, char* uuid, unsigned length) {
  std::snprintf(uuid, length, "%s-%02u-cafe", device % 10 == 0 ? "GPU" : "MIG",
                static_cast<unsigned>(device));
  return success;
}

int nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *current = *pending = 1;
  return kind_of(device) == 'm' ? success : not_supported;
}

int nvmlDeviceGetMaxMigDeviceCount(Device /*device*/, unsigned* count) {
  *count = 7;
  return success;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned place, Device* part) {
  *part = device + 1 + place;
  return place == 0 || place == 2 ? success : not_found;
}
}
// NOLINTEND(readability-identifier-naming)
