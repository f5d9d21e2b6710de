#include "runtime/code/code_folder.hpp"

#include <climits>
#include <set>
#include <string_view>
#include <tuned/error.hpp>

namespace tuned::runtime {
namespace {

bool is_plain(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
         name != originals_folder &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

[[noreturn]] void refuse(const std::string& fault) {
  throw Error(ErrorCode::invalid_argument, "a program's list of files is malformed: " + fault);
}

}  // namespace

void check_names(const proto::Code& code) {
  if (code.files().empty()) refuse("it is empty");
  std::set<std::string_view> names;
  for (const proto::File& file : code.files()) {
    const std::string shown = std::string("'").append(file.name(), 0, NAME_MAX) + "'";
    if (!is_plain(file.name())) refuse(shown + " is no plain file name");
    if (!names.insert(file.name()).second) refuse(shown + " is listed twice");
  }
  for (const std::uint32_t index : code.modules()) {
    if (index == 0 || index >= names.size())
      refuse("module " + std::to_string(index) + " is no library");
  }
}

const std::filesystem::path& own_code_folder() {
  static const auto* const folder = [] {
    std::error_code ignored;
    return new std::filesystem::path(
        std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path());
  }();
  return *folder;
}

}  // namespace tuned::runtime
