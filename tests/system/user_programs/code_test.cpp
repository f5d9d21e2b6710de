// How a user's program becomes workers.
#include <dlfcn.h>

#include <set>

#include "tests/runtime/client/samples.hpp"
#include "tests/system/user_programs/sample.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::HasSubstr;

std::string sample_module(int version) { return sample_folder(version) / "libsample_module.so"; }

/// Puts new files in the place of the old, as a linker does.
void build(int version, const fs::path& program_folder, const fs::path& library_folder) {
  for (const fs::path& file :
       {program_folder / "sample_program", library_folder / "libsample_library.so"}) {
    fs::remove(file);
    fs::copy_file(sample_folder(version) / file.filename(), file);
  }
}

TEST(Code, ARebuiltProgramRunsItsNewCodeOnTheSameCluster) {
  const TestCluster cluster;
  const TemporaryFolder folder;
  const std::vector<std::string> command{folder / "sample_program", "versions"};
  build(1, folder.path(), folder.path());
  EXPECT_EQ(run(command, on(cluster)).out, "program 1, library 1\n");
  build(2, folder.path(), folder.path());
  EXPECT_EQ(run(command, on(cluster)).out, "program 2, library 2\n");
}

TEST(Code, WorkersRunTheCodeThatIsRunningThoughItsFilesWereRebuilt) {
  const TestCluster cluster;
  for (const int version : {1, 2}) {
    for (const bool is_private : {true, false}) {
      const TemporaryFolder folder;
      build(version, folder.path(), folder.path());
      ProcessOptions options = is_private ? ProcessOptions{} : on(cluster);
      options.env["WAIT_FOR"] = folder / "go";
      Process program({folder / "sample_program", "versions"}, options);
      ASSERT_TRUE(has_spoken(program)) << program.err();
      build(3 - version, folder.path(), folder.path());
      touch(folder / "go");
      EXPECT_EQ(program.wait(), 0) << program.err();
      EXPECT_THAT(program.out(),
                  EndsWith(version == 1 ? "program 1, library 1\n" : "program 2, library 2\n"));
    }
  }
}

TEST(Code, APrivateLibraryThatNoNodeHasTravels) {
  const TestCluster cluster;
  for (const bool by_rpath : {true, false}) {
    const TemporaryFolder folder;
    const fs::path libraries = by_rpath ? folder.path() : folder / "my libraries";
    fs::create_directories(libraries);
    build(by_rpath ? 2 : 1, folder.path(), libraries);
    ProcessOptions options = on(cluster, {{"WAIT_FOR", folder / "go"}});
    if (!by_rpath) options.env["LD_LIBRARY_PATH"] = libraries;
    Process program({folder / "sample_program", "versions"}, options);
    ASSERT_TRUE(has_spoken(program)) << program.err();
    fs::remove(libraries / "libsample_library.so");
    touch(folder / "go");
    EXPECT_EQ(program.wait(), 0) << program.err();
    EXPECT_THAT(program.out(), EndsWith(by_rpath ? "library 2\n" : "library 1\n"));
  }
}

TEST(Code, EachWorkerRunsTheStaticInitializersItself) {
  const TestCluster cluster;
  for (const ProcessOptions& options : {ProcessOptions{}, on(cluster)}) {
    const Finished finished = run({sample_program(), "statics"}, options);
    std::istringstream lines(finished.out);
    std::set<std::string> seeds;
    std::string rest;
    for (std::string seed, colour, saw_nodes; lines >> seed >> colour >> saw_nodes;) {
      seeds.insert(seed);
      rest.append(colour).append(saw_nodes).append(" ");
    }
    EXPECT_EQ(seeds.size(), 3U) << finished.err;
    EXPECT_EQ(rest, "red1 red1 blue1 ");
  }
}

TEST(Code, AStaticInitializerThatStartsWorkIsToldWhyItCannot) {
  const Finished finished = run({sample_program(), "versions"}, {.env = {{"STATIC_TASK", "1"}}});
  EXPECT_NE(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("start it from main instead"));
}

TEST(Code, TwoVersionsOfAModuleWorkAtOnceInAHostThatIsNotLinkedWithTuned) {
  const TestCluster cluster;
  const TemporaryFolder storage;
  // Where the nodes run as root, her workers have another Unix id.
  const ProcessOptions as_user{.env = {{"TUNED_CLUSTER", cluster.add_user("ada")}}};
  for (const ProcessOptions& options : {ProcessOptions{}, on(cluster), as_user}) {
    const Finished finished =
        run({SAMPLES "/sample_host", storage.path(), sample_module(1), sample_module(2)}, options);
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_EQ(finished.out, "1111 2222 1111 2222 ");
  }
}

TEST(Code, TwoVersionsOfAModuleWorkAtOnceInAProgramThatHasConnected) {
  const TestCluster daemons;
  const TemporaryFolder storage;
  EXPECT_NE(connect(daemons.ticket()).submit({}, node_name).get(), "");
  for (const int version : {1, 2, 1}) {
    void* module = ::dlopen(sample_module(version).c_str(), RTLD_NOW);
    ASSERT_NE(module, nullptr) << ::dlerror();
    const auto run_module = reinterpret_cast<int (*)(const char*)>(::dlsym(module, "run_module"));
    EXPECT_EQ(run_module(storage.path().c_str()), 1111 * version);
  }
}

TEST(Output, AllOfItReachesTheProgramInOrderAndMarked) {
  const TestCluster cluster(std::vector{TestNode{.name = "far", .flags = {"--tcp-only"}}});
  const Finished finished = run({sample_program(), "print"}, on(cluster));
  std::string expected;
  for (int i = 0; i < 30'000; ++i) expected += "(task on far) line " + std::to_string(i) + '\n';
  EXPECT_TRUE(finished.out == expected + "(task on far) no line end\n") << finished.out.size();
  EXPECT_EQ(finished.err, "(task on far) a warning\n");
  EXPECT_THAT(run({sample_program(), "print"}).out, EndsWith(") no line end\n"));
}

}  // namespace
}  // namespace tuned::testing
