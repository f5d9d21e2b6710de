// `traveller FOLDER STEP ARGUMENT...` sends its own functions to workers, with FOLDER as its
// node's.
#include <dlfcn.h>

#include <array>
#include <fstream>
#include <iostream>
#include <tuned/error.hpp>

#include "runtime/code/install.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/process/entry/entry.hpp"

extern "C" double library_answer(double zero);

namespace {

namespace fs = std::filesystem;
using namespace tuned;
using namespace tuned::runtime;
using Answer = double (*)(double);

double own_answer(double zero) { return 10 + library_answer(zero); }

LocatedCode locate_one(Answer answer) {
  return locate(std::array{reinterpret_cast<detail::AnyFunction>(answer)});
}

fs::path path_of(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

fs::path fetch(const Shipment& shipment, const proto::File& file, const fs::path& folder) {
  if (!file.system_path().empty()) return file.system_path();
  fs::path cached = folder / file.hash();
  for (const OpenFile& open : shipment.files) {
    if (open.file.hash() == file.hash() && !fs::exists(cached))
      fs::copy_file(path_of(open.fd), cached);
  }
  return cached;
}

void run_in_worker(const LocatedCode& located, const fs::path& folder) {
  const Shipment& shipment = *located.shipment;
  auto program = std::make_shared<Program>(
      install(shipment.code, {}, folder / "code",
              [&](const proto::File& file) { return fetch(shipment, file, folder); }));
  std::ofstream(folder / "code.bin") << shipment.code.SerializeAsString();
  std::ofstream(folder / "function.bin") << located.functions.at(0).SerializeAsString();
  net::Loop loop;
  Spawner spawner(loop, {});
  spawner.start({.program = program,
                 .folder = folder,
                 .output = net::Fd(::dup(STDOUT_FILENO)),
                 .errors = net::Fd(::dup(STDOUT_FILENO)),
                 .on_exit = [&](const Exit& exit) {
                   std::cout << exit.start_error << std::flush;
                   loop.stop();
                 }});
  loop.run();
}

template <class Message>
Message read_message(const char* path) {
  std::ifstream file(path);
  Message message;
  message.ParseFromString(std::string(std::istreambuf_iterator<char>(file), {}));
  return message;
}

void check_worker(const proto::Code& code, const proto::Function& function, Answer answer) {
  const LocatedCode again = locate_one(answer);
  if (again.shipment->code.SerializeAsString() != code.SerializeAsString() ||
      again.functions.at(0).SerializeAsString() != function.SerializeAsString()) {
    std::cout << "located differently\n";
  }
  for (const OpenFile& open : again.shipment->files) {
    const fs::path sent = open.file.hash();
    if (fs::exists(sent) && !fs::equivalent(sent, path_of(open.fd)))
      std::cout << "would send other bytes\n";
  }
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool is_private = line.ends_with("/liblibrary.so") || line.ends_with("/libdependency.so");
    if (is_private && line.find(fs::current_path()) == std::string::npos) {
      std::cout << "loaded from elsewhere: " << line << '\n';
    }
  }
}

Answer find_answer(const std::string& name, void* module) {
  if (name == "own") return own_answer;
  return reinterpret_cast<Answer>(
      ::dlsym(name == "module_answer" ? module : RTLD_DEFAULT, name.c_str()));
}

}  // namespace

void tuned::runtime::run_worker() {
  const auto code = read_message<proto::Code>("code.bin");
  const auto function = read_message<proto::Function>("function.bin");
  remember_hashes(code);
  const auto answer = reinterpret_cast<Answer>(resolve(code, function));
  check_worker(code, function, answer);
  std::cout << answer(0) << '\n' << std::flush;
  ::_exit(0);
}

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  void* module = nullptr;
  for (std::size_t i = 1; i + 1 < words.size(); i += 2) {
    const std::string& step = words[i];
    const std::string& argument = words[i + 1];
    if (step == "load" && module != nullptr) ::dlclose(module);
    if (step == "load") module = ::dlopen(argument.c_str(), RTLD_NOW);
    if (step == "enter") fs::current_path(argument);
    if (step == "rebuild") fs::rename(argument + ".new", argument);
    if (step == "run") run_in_worker(locate_one(find_answer(argument, module)), words[0]);
    if (step == "list") {
      const proto::Code& code = locate_one(find_answer(argument, module)).shipment->code;
      for (const auto& file : code.files()) std::cout << file.name() << ' ';
      for (const auto index : code.modules())
        std::cout << "module " << code.files(static_cast<int>(index)).name();
    }
  }
} catch (const Error& error) {
  std::cout << error.what();
}
