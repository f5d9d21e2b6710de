#pragma once

#include <functional>

namespace tuned::runtime {

/// Before any initializer: exit handlers run in reverse, so only the first can run after all
/// others.
void register_last_exit_handler();

/// Calls exit(0), and then `last`, once the program and all its libraries have run their exit
/// handlers and static destructors. So `last` must use no static that has a destructor.
[[noreturn]] void exit_in_order(const std::function<void()>& last);

}  // namespace tuned::runtime
