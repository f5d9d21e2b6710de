#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {

/// Headless Chromium through its WebDriver. It can reach nothing but 127.0.0.1 and files.
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  /// Returns once it has loaded.
  void open(const std::string& address);
  /// `all(SELECTOR)` in the expression gives an array of elements.
  nlohmann::json evaluate(const std::string& expression);
  /// Of the first such element, or empty.
  std::string text_of(const std::string& selector);
  /// The errors in its console since the last call, refused and failed loads among them.
  nlohmann::json errors();

 private:
  nlohmann::json post(const std::string& path, const nlohmann::json& body);

  TemporaryFolder folder_;
  Process driver_;
  std::string origin_;
  std::string session_ = "/session";
};

}  // namespace tuned::testing
