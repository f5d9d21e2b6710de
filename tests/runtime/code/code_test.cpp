#include <gmock/gmock.h>

#include <array>
#include <fstream>
#include <future>
#include <tuned/error.hpp>

#include "runtime/base/files/hash.hpp"
#include "runtime/code/host_libraries.hpp"
#include "runtime/code/install.hpp"
#include "runtime/code/own_code.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

fs::path built(const char* file) { return fs::path(BUILT) / file; }

class Travelling : public ::testing::Test {
 protected:
  /// What the workers print: the function's result, and anything that is amiss.
  std::string travel(const fs::path& program, std::vector<std::string> steps) {
    const fs::path node = folder_ / node_name_;
    fs::create_directory(node);
    steps.insert(steps.begin(), {program, node});
    const auto finished =
        testing::run(steps, {.env = {{"LD_LIBRARY_PATH", folder_.path()}}, .cwd = folder_.path()});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }

  fs::path copy(const fs::path& source, const char* name) {
    fs::copy_file(source, folder_ / name);
    return folder_ / name;
  }

  testing::TemporaryFolder folder_;
  std::string node_name_ = "node";
};

TEST_F(Travelling, ANodesFolderMayHaveAnyName) {
  node_name_ = "a node: $ORIGIN; odd";
  EXPECT_EQ(travel(TRAVELLER_WITH_RPATH, {"run", "own", "load", built("module_100/libmodule.so"),
                                          "run", "module_answer"}),
            "11\n130\n");
}

TEST_F(Travelling, FunctionsOfTheProgramItsLibraryAndTheCLibraryRun) {
  EXPECT_EQ(travel(TRAVELLER, {"run", "own", "run", "library_answer", "run", "cos"}), "11\n1\n1\n");
}

TEST_F(Travelling, ALibraryAtTheRpathOfTheSameHostIsNotUsed) {
  EXPECT_EQ(travel(TRAVELLER_WITH_RPATH, {"run", "own", "run", "library_answer"}), "11\n1\n");
}

TEST_F(Travelling, ALibraryThatIsNeededByItsPathTravels) {
  EXPECT_EQ(travel(TRAVELLER_BY_PATH, {"run", "own"}), "13\n");
}

TEST_F(Travelling, ARebuildChangesNothingUntilTheProgramIsStartedAgain) {
  const fs::path program = copy(TRAVELLER, "program");
  const fs::path library = copy(built("library_1/liblibrary.so"), "liblibrary.so");
  copy(TRAVELLER_BY_PATH, "program.new");
  copy(built("library_2/liblibrary.so"), "liblibrary.so.new");
  EXPECT_EQ(travel(program, {"rebuild", program, "rebuild", library, "run", "own"}), "11\n");
  EXPECT_EQ(travel(TRAVELLER, {"run", "own"}), "12\n");
}

TEST_F(Travelling, EachVersionOfAModuleTravelsWithItsLibraries) {
  EXPECT_EQ(travel(TRAVELLER, {"load", built("module_100/libmodule.so"), "run", "module_answer",
                               "load", built("module_200/libmodule.so"), "run", "module_answer"}),
            "130\n230\n");
}

TEST_F(Travelling, AModuleIsFoundAfterTheProgramChangedItsDirectory) {
  copy(built("module_200/libmodule.so"), "plugin.so");
  EXPECT_EQ(travel(TRAVELLER, {"load", "./plugin.so", "enter", "/", "run", "module_answer"}),
            "230\n");
}

TEST_F(Travelling, AModuleThatWasRebuiltSinceItsLoadingIsRefused) {
  const fs::path with_id = copy(built("module_100/libmodule.so"), "a.so");
  const fs::path without_id = copy(built("module_200/libmodule.so"), "b.so");
  copy(without_id, "a.so.new");
  copy(with_id, "b.so.new");
  for (const fs::path& module : {with_id, without_id}) {
    EXPECT_THAT(travel(TRAVELLER, {"load", module, "rebuild", module, "run", "module_answer"}),
                HasSubstr(module.string() + " was replaced"));
  }
}

TEST_F(Travelling, AHostWithoutTheEntrySendsTheGenericWorkerAndItsModule) {
  const std::string text =
      travel(TRAVELLER_WITHOUT_ENTRY,
             {"load", built("module_100/libmodule.so"), "list", "module_answer", "list", "own"});
  EXPECT_THAT(text, ::testing::ContainsRegex("^tuned-worker (libasan[.so0-9]* )?libtuned\\.so"));
  EXPECT_THAT(text, HasSubstr(" libmodule.so libdependency.so module libmodule.so"));
  EXPECT_THAT(text, Not(HasSubstr("liblibrary.so")));
  EXPECT_THAT(text, HasSubstr("not linked with tuned::tuned"));
}

void first_function() {}
void second_function() { first_function(); }

TEST(Locate, FunctionsOfOneProgramShareAShipmentThatMatchesItsFiles) {
  const auto both =
      locate(std::array<detail::AnyFunction, 3>{first_function, nullptr, second_function});
  EXPECT_EQ(both.shipment, locate(std::array{&second_function}).shipment);
  const proto::Code& code = both.shipment->code;
  EXPECT_EQ(resolve(code, both.functions.at(0)), &first_function);
  EXPECT_EQ(resolve(code, both.functions.at(1)), nullptr);
  EXPECT_EQ(resolve(code, both.functions.at(2)), &second_function);

  EXPECT_EQ(code.files(0).name(), "code_test");
  ASSERT_EQ(both.shipment->files.size(), code.files().size());
  for (const auto& [file, fd] : both.shipment->files) {
    EXPECT_EQ(file.hash(), hash_file(fd));
    EXPECT_THAT(file.name(), Not(StartsWith("libc.so")));
    EXPECT_THAT(file.name(), Not(StartsWith("ld-")));
    EXPECT_TRUE(!file.name().starts_with("libzmq") || fs::exists(file.system_path()));
  }
}

TEST(Locate, RefusesWhatIsNoFunctionOfAFile) {
  int datum = 0;
  EXPECT_THROW((void)locate(std::array{reinterpret_cast<detail::AnyFunction>(&datum)}), Error);

  auto [shipment, functions] = locate(std::array{&first_function});
  functions[0].set_offset(std::uint64_t{1} << 40U);
  EXPECT_THROW((void)resolve(shipment->code, functions[0]), Error);
  functions[0].set_file(1000);
  EXPECT_THROW((void)resolve(shipment->code, functions[0]), Error);
  functions[0].set_symbol("no_such_function");
  EXPECT_THROW((void)resolve(shipment->code, functions[0]), Error);
}

TEST(HostLibraries, DriversStayBehindAndTheirNamesakesTravel) {
  for (const char* name : {"libc.so.6", "libm.so.6", "libcuda.so.1", "libnvidia-ml.so.1"}) {
    EXPECT_TRUE(is_host_library(name)) << name;
  }
  for (const char* name : {"libcudart.so.12", "libcurl.so.4", "libnss3.so", "libmine.so"}) {
    EXPECT_FALSE(is_host_library(name)) << name;
  }
  EXPECT_TRUE(is_system_path("/usr/lib64/libz.so.1"));
  EXPECT_FALSE(is_system_path("/library/libz.so.1"));
  EXPECT_FALSE(is_system_path("/usr/lib/../../home/me/libz.so.1"));
}

class Installing : public ::testing::Test {
 protected:
  void add(const std::string& name, const std::string& content) {
    proto::File& file = *code_.add_files();
    file.set_name(name);
    file.set_hash(hash_bytes(content));
    file.set_size(content.size());
    std::ofstream(folder_ / file.hash()) << content;
  }

  Program install_code(const Variables& environment = {}) {
    return install(code_, environment, folder_ / "root", [&](const proto::File& file) {
      ++fetches_;
      if (!fs::exists(folder_ / file.hash())) throw Error(ErrorCode::not_found, "lost");
      return folder_ / file.hash();
    });
  }

  std::ptrdiff_t entries() { return std::distance(fs::directory_iterator(folder_ / "root"), {}); }

  testing::TemporaryFolder folder_;
  proto::Code code_;
  std::atomic<int> fetches_ = 0;
};

TEST_F(Installing, EqualCodeSharesOneFolderAndIsNotFetchedAgain) {
  add("program", "one");
  add("lib.so", "two");
  code_.set_has_rpath(true);
  std::vector<std::future<Program>> racing(8);
  for (auto& each : racing) each = std::async(std::launch::async, [&] { return install_code(); });
  for (auto& each : racing) EXPECT_EQ(::access(each.get().executable.c_str(), X_OK), 0);
  EXPECT_EQ(entries(), 1);

  fetches_ = 0;
  const Program program = install_code({{"LD_LIBRARY_PATH", "/own"}});
  EXPECT_EQ(fetches_, 0);
  EXPECT_EQ(program.loader.at("LD_LIBRARY_PATH"), "$ORIGIN:/own");
  EXPECT_EQ(program.environment.at("LD_LIBRARY_PATH"), "/own");
}

TEST_F(Installing, AFolderThatLostAFileIsMended) {
  add("program", "one");
  add("lib.so", "two");
  const fs::path library = install_code().loader_folder / "lib.so";
  fs::remove(library);
  install_code();
  EXPECT_EQ(fs::file_size(library), 3);
}

TEST_F(Installing, AFailedFetchLeavesNothing) {
  add("program", "one");
  add("lib.so", "two");
  fs::remove(folder_ / code_.files(1).hash());
  EXPECT_THROW(install_code(), Error);
  EXPECT_EQ(entries(), 0);
}

TEST_F(Installing, AFolderThatCannotBeMadeGivesAnError) {
  add("program", "one");
  std::ofstream(folder_ / "root") << "a file";
  EXPECT_THROW(install_code(), Error);
}

TEST_F(Installing, RefusesNamesThatAreNotPlainOrNotUnique) {
  EXPECT_THROW(install_code(), Error);
  add("program", "one");
  add("", "two");
  for (const std::string& name :
       std::vector<std::string>{"", ".", "..", "../out", folder_ / "out", "a/b", ".originals",
                                "program", std::string("a\0b", 3), std::string(300, 'a')}) {
    code_.mutable_files(1)->set_name(name);
    EXPECT_THROW(install_code(), Error) << name;
  }
  code_.mutable_files(1)->set_name("lib.so");
  code_.add_modules(2);
  EXPECT_THROW(install_code(), Error);
  EXPECT_EQ(fetches_, 0);
}

}  // namespace
}  // namespace tuned::runtime
