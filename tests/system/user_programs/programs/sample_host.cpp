// A program that knows nothing of tuned. It loads and runs each module in turn, then all again.
// Usage: sample_host STORAGE MODULE...
#include <dlfcn.h>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  std::vector<void*> modules;
  for (int round = 0; round < 2; ++round) {
    for (int i = 2; i < argc; ++i) {
      void* module = modules.emplace_back(::dlopen(argv[i], RTLD_NOW));
      if (module == nullptr) return 2;
      const auto run = reinterpret_cast<int (*)(const char*)>(::dlsym(module, "run_module"));
      std::printf("%d ", run(argv[1]));
    }
  }
  for (void* module : modules) ::dlclose(module);
}
