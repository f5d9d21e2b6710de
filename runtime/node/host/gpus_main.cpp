#include "runtime/node/host/gpu_finder.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>

namespace {

// From nvml.h, which a build does not need.
using Device = void*;
constexpr int nvml_success = 0;
constexpr int nvml_driver_not_loaded = 9;
constexpr int nvml_function_not_found = 13;
constexpr unsigned nvml_mig_enabled = 1;
constexpr unsigned nvml_uuid_bytes = 96;

/// The types of `arguments` must be exactly those of the parameters. An old driver lacks MIG's
/// functions.
template <class... Arguments>
int call(void* nvml, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(nvml, name));
  return function == nullptr ? nvml_function_not_found : function(arguments...);
}

bool print_uuid(void* nvml, Device device) {
  std::array<char, nvml_uuid_bytes + 1> uuid{};
  if (call(nvml, "nvmlDeviceGetUUID", device, uuid.data(), nvml_uuid_bytes) != nvml_success) {
    return false;
  }
  std::printf("%s ", uuid.data());
  return true;
}

void print_device(void* nvml, unsigned index) {
  Device device = nullptr;
  // The count includes devices that this process has no permission for.
  if (call(nvml, "nvmlDeviceGetHandleByIndex_v2", index, &device) != nvml_success) return;
  if (!print_uuid(nvml, device)) return;
  unsigned mode = 0;
  unsigned pending = 0;
  const bool is_partitioned =
      call(nvml, "nvmlDeviceGetMigMode", device, &mode, &pending) == nvml_success &&
      mode == nvml_mig_enabled;
  std::printf("%d ", is_partitioned ? 1 : 0);
  unsigned places = 0;
  if (is_partitioned) call(nvml, "nvmlDeviceGetMaxMigDeviceCount", device, &places);
  for (unsigned place = 0; place < places; ++place) {
    Device part = nullptr;
    if (call(nvml, "nvmlDeviceGetMigDeviceHandleByIndex", device, place, &part) == nvml_success) {
      print_uuid(nvml, part);
    }
  }
}

}  // namespace

int main() {
  void* nvml = ::dlopen(tuned::runtime::nvml_library, RTLD_LAZY);
  if (nvml == nullptr) {
    std::fprintf(stderr, "%s\n", ::dlerror());
    return 1;
  }
  unsigned count = 0;
  int status = call(nvml, "nvmlInit_v2");
  if (status == nvml_success) status = call(nvml, "nvmlDeviceGetCount_v2", &count);
  // Many a machine has the library and no GPU.
  if (status != nvml_success && status != nvml_driver_not_loaded) {
    const auto describe = reinterpret_cast<const char* (*)(int)>(::dlsym(nvml, "nvmlErrorString"));
    std::fprintf(stderr, "%s (error %d)\n", describe != nullptr ? describe(status) : "", status);
    return 1;
  }
  for (unsigned index = 0; index < count; ++index) {
    print_device(nvml, index);
    std::puts("");
  }
  std::puts(tuned::runtime::end_of_gpus);
  std::fflush(stdout);
  if (status == nvml_success) call(nvml, "nvmlShutdown");
}
