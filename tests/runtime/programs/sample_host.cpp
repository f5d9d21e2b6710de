// A program that knows nothing of tuned, and loads the module that it is given.
#include <dlfcn.h>

int main(int argc, char** argv) {
  void* module = argc == 2 ? ::dlopen(argv[1], RTLD_NOW) : nullptr;
  if (module == nullptr) return 2;
  const int status = reinterpret_cast<int (*)()>(::dlsym(module, "run_module"))();
  ::dlclose(module);
  return status;
}
