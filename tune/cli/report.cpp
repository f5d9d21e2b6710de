#include <fmt/core.h>

#include "runtime/base/files/file_error.hpp"
#include "runtime/base/text.hpp"
#include "tune/cli/commands.hpp"
#include "tune/cli/results.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/web/page.hpp"

namespace tuned::cli {

int report_on(const std::string& dir, const std::string& output) {
  namespace fs = std::filesystem;
  const fs::path experiment = experiment_in(dir);
  fs::path file = output.empty() ? experiment : fs::absolute(output);
  if (is_directory(file)) file /= tune::detail::report_name;
  // The report overwrites the file, which might be experiment.db or a device.
  if (file.extension() != ".html" && file.extension() != ".htm") {
    throw Error(ErrorCode::invalid_argument,
                "--output needs a folder, or a name that ends in .html.");
  }
  tune::detail::Record record(experiment, tune::detail::ReadOnly{});
  try {
    write_report(record, experiment, file);
  } catch (const std::exception& error) {
    if (!errno_of(error)) throw;
    throw Error(ErrorCode::failed,
                fmt::format("cannot write {}: {}. Give another place with --output.",
                            printable(file.native()), errno_of(error).message()));
  }
  fmt::print("{}\n", printable(file.native()));
  return 0;
}

}  // namespace tuned::cli
