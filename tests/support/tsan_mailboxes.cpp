// Linked into every program of the preset `races`. ThreadSanitizer cannot see the atomics of CAF's
// mailboxes, and a suppression would hide every race in an actor. These wrappers of CAF's functions
// tell it that sending a message happens before handling it.
#include <dlfcn.h>

// By their symbols, since this file is compiled at each link and CAF's headers are slow to compile.
#define CAF_ENQUEUE                                                                                \
  "_ZN3caf15scheduled_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_6detail8disposerEEPNS_" \
  "14execution_unitE"
#define CAF_REACTIVATE "_ZN3caf15scheduled_actor10reactivateERNS_15mailbox_elementE"

void caf_enqueue(void* actor, void* message, void* context) asm(CAF_ENQUEUE);
int caf_reactivate(void* actor, void* message) asm(CAF_REACTIVATE);
void tsan_release(void* address) asm("__tsan_release");
void tsan_acquire(void* address) asm("__tsan_acquire");

void caf_enqueue(void* actor, void* message, void* context) {
  static auto* const real = reinterpret_cast<decltype(&caf_enqueue)>(dlsym(RTLD_NEXT, CAF_ENQUEUE));
  tsan_release(actor);
  real(actor, message, context);
}

int caf_reactivate(void* actor, void* message) {
  static auto* const real =
      reinterpret_cast<decltype(&caf_reactivate)>(dlsym(RTLD_NEXT, CAF_REACTIVATE));
  tsan_acquire(actor);
  return real(actor, message);
}
