#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" int parts_answer() {
  static const char anchor = 0;
  Dl_info own{};
  ::dladdr(&anchor, &own);
  const std::string path = own.dli_fname;
  const std::string part = path.substr(0, path.rfind('/')) + "/libparts_kernel.so";
  void* kernel = ::dlopen(part.c_str(), RTLD_NOW);
  if (kernel == nullptr) {
    static_cast<void>(std::puts("FATAL ERROR: cannot load libparts_kernel.so"));
    std::exit(2);
  }
  return reinterpret_cast<int (*)()>(::dlsym(kernel, "kernel_answer"))();
}
