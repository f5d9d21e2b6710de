#include <tuned/tuned.hpp>

extern "C" int run_module() {
  return tuned::connect()
      .submit(
          {}, [](int number) { return 2 * number; }, 21)
      .get();
}
