#pragma once

namespace tuned::testing {

/// Under ASan or TSan a process reserves terabytes of addresses, and holds on to memory that it
/// has freed, so caps on its memory and figures of it say nothing about tuned.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

}  // namespace tuned::testing
