extern "C" int kernel_answer() { return 42; }
