#ifdef HAS_DEPENDENCY
extern "C" double dependency_answer(double);
extern "C" double FUNCTION(double zero) { return ANSWER + dependency_answer(zero); }
#else
extern "C" double FUNCTION(double zero) { return ANSWER + zero; }
#endif
