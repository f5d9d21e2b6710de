// The ways to install, as the manual gives them, on hosts that cannot see the source or the build.
#include "tests/system/hosts/on_hosts.hpp"
#include "tests/system/manual/blocks.hpp"

namespace tuned::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Installed : public OnHosts {
 protected:
  void SetUp() override {
    OnHosts::SetUp();
    if (IsSkipped()) return;
    host = &network().add("laptop");
    host->write("main.cpp", block("README.md", "cpp", 2));
    host->write("CMakeLists.txt", block("README.md", "cmake", 1));
    ASSERT_FALSE(exists(host->outside(SOURCE_FOLDER "/CMakeLists.txt")));
  }

  void expect_a_search_from(const std::string& script) const {
    EXPECT_THAT(host->shell(script, std::chrono::minutes(40)),
                ContainsRegex("best rate [0-9.]+, "));
    host->shell("test -s tuned_results/*/report.html");
  }

  /// A command of this machine, which writes into the host.
  static void deliver(std::vector<std::string> words, const ProcessOptions& options = {}) {
    Process process(std::move(words), options);
    ASSERT_EQ(process.wait(10 * patience), 0) << process.out() << process.err();
  }

  Host* host = nullptr;
};

TEST_F(Installed, UnderAUsersPrefixFindPackageFindsIt) {
  host->install_tuned(".local");
  expect_a_search_from(
      "cmake -B build -DCMAKE_PREFIX_PATH=~/.local && cmake --build build && build/mine");
}

TEST_F(Installed, UnderAUsersPrefixPkgConfigFindsIt) {
  host->install_tuned(".local");
  expect_a_search_from(block("docs/installing.md", "sh", 3));
}

TEST_F(Installed, APlainStructTravelsWithoutAnyBoost) {
  host->install_tuned(".local");
  host->write("main.cpp", R"(#include <tuned/tuned.hpp>
    #ifdef BOOST_PFR_USE_CPP17
    #error The copy of Boost.PFR would hide the user's own.
    #endif
    struct Point { int x, y; };
    int main() { return tuned::connect().put(Point{1, 2}).get().y == 2 ? 0 : 1; })");
  host->shell(block("docs/installing.md", "sh", 3), std::chrono::minutes(10));
}

TEST_F(Installed, TheDebianPackageHasAllThatItPromises) {
  const TemporaryFolder folder;
  const std::string settings = BUILD_FOLDER "/CPackConfig.cmake";
  deliver({"cpack", "--config", settings, "-B", folder.path()}, {.cwd = folder.path()});
  deliver(
      {"sh", "-c", R"(cp "$0"/tuned-cluster_*.deb "$1"/)", folder.path(), host->outside("/tmp")});
  host->install("/var/lib/dpkg/status");
  host->install("/etc/manpath.config");
  host->install("/etc/groff");
  host->as_root(R"sh(
    mkdir -p /run /var/lib/dpkg/info /var/lib/dpkg/updates /tmp/changes /tmp/work
    echo 1 >/var/lib/dpkg/info/format
    mount -t overlay -o lowerdir=/usr,upperdir=/tmp/changes,workdir=/tmp/work usr /usr
    dpkg --install /tmp/*.deb)sh");

  expect_a_search_from("cmake -B build && cmake --build build && build/mine");
  EXPECT_THAT(host->shell("tuned --version"), ContainsRegex("^tuned [0-9]+\\.[0-9]+"));
  EXPECT_THAT(host->shell("man --warnings tuned 2>&1"),
              AllOf(HasSubstr("tuned up cluster.yaml"), ::testing::Not(HasSubstr("warning"))));
  EXPECT_EQ(host->shell(R"sh(source /usr/share/bash-completion/completions/tuned
    COMP_WORDS=(tuned user re) COMP_CWORD=2; _tuned; echo "${COMPREPLY[@]}"
    COMP_WORDS=(tuned run --dr) COMP_CWORD=2; _tuned; echo "${COMPREPLY[@]}")sh"),
            "remove\n--dry-run\n");

  EXPECT_EQ(
      host->as_root("systemd-analyze verify /lib/systemd/system/tuned-cluster-*.service 2>&1"), "");
  // No systemd runs here, so the units' commands are run as it would.
  EXPECT_EQ(host->as_root(R"sh(
    start() { eval "$(sed -n 's/^ExecStart=//p' /lib/systemd/system/tuned-cluster-$1.service) &"; }
    export TUNED_CLUSTER=/var/lib/tuned-cluster/head/admin.ticket NODE_FLAGS='--name second'
    start head
    until [ -s $TUNED_CLUSTER ]; do sleep 0.1; done
    install -D -m 600 /var/lib/tuned-cluster/head/node.ticket /etc/tuned-cluster/node.ticket
    start node
    until tuned nodes | grep -q second; do sleep 0.1; done
    tuned nodes | grep -c alive)sh"),
            "2\n");

  host->as_root("dpkg --remove tuned-cluster; test ! -e /usr/bin/tuned");
}

TEST_F(Installed, FetchContentBuildsItFromAGitUrl) {
  deliver({"tar", "-cf", host->outside("/tmp/source.tar"), "--exclude=./build", "--exclude=./.git",
           "-C", SOURCE_FOLDER, "."});
  host->write("CMakeLists.txt", block("docs/installing.md", "cmake", 1));
  expect_a_search_from(R"sh(
    git init -q -b main tuned && tar -xf /tmp/source.tar -C tuned && git -C tuned add -A
    git -C tuned -c user.name=test -c user.email=test@localhost commit -qm 'Add all'
    cmake -B build -DTUNED_URL=file://$HOME/tuned
    rm -rf tuned
    cmake --build build -j "$(nproc)" --target mine && build/mine)sh");
}

}  // namespace
}  // namespace tuned::testing
