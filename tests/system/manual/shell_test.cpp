// Each page's shell blocks, in order, on a host of their own.
#include "tests/system/hosts/on_hosts.hpp"
#include "tests/system/manual/blocks.hpp"

namespace tuned::testing {
namespace {

/// Less those that build or test the project itself, and those that build a program.
std::string commands_of(const std::string& page) {
  if (page == "docs/installing.md") return {};  // installs_test.cpp and release_test.py run them.
  std::string script;
  for (const auto& [language, number, text] : blocks_of(page)) {
    const auto has = [&text = text](const char* words) { return text.find(words) != text.npos; };
    if (language == "sh" && !has("./dev ") && !has("build/dev/") && !has("main.cpp"))
      script += text;
  }
  return script;
}

std::vector<std::string> pages_with_commands() {
  std::vector<std::string> all = pages();
  std::erase_if(all, [](const std::string& page) { return commands_of(page).empty(); });
  return all;
}

/// What the page takes for done.
std::string groundwork_of(const std::string& page) {
  const std::string head =
      "tuned head --state ~/cluster; export TUNED_CLUSTER=~/cluster/admin.ticket\n";
  const std::string search = "tuned run search.yaml --name first\n";
  if (page == "docs/results.md") return search + "cd tuned_results/first\n";
  if (page == "docs/seeing.md") return head + search;
  return page == "docs/sharing.md" ? head : "";
}

class Page : public OnHosts, public ::testing::WithParamInterface<std::string> {};

TEST_P(Page, ItsCommandsSucceed) {
  Host& host = network().add("laptop");
  host.install_tuned(".local");
  host.install(PROGRAM, "program");
  host.install(LIBRARIES);
  host.as_root("install -d -o laptop /state; echo 127.0.0.1 cluster.example.org >>/etc/hosts");
  EXPECT_THAT(host.shell(source_text("tests/system/manual/reader.sh") + groundwork_of(GetParam()) +
                         commands_of(GetParam()) + "echo done"),
              ::testing::EndsWith("done\n"));
}

INSTANTIATE_TEST_SUITE_P(Manual, Page, ::testing::ValuesIn(pages_with_commands()),
                         [](const auto& each) {
                           std::string name = std::filesystem::path(each.param).stem();
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace tuned::testing
