// Names the frames of a crashed worker. Usage: backtrace HEXADECIMAL_ADDRESS... < /proc/PID/maps
#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr std::size_t max_lines = 24;
constexpr std::size_t max_name_bytes = 160;

struct Frame {
  std::string symbol;  ///< Mangled. Empty where it is unknown.
  std::string module;
  Dwarf_Addr offset = 0;  ///< In the module.
  std::string file;       ///< Empty without debugging information.
  Dwarf_Word line = 0;

  friend bool operator==(const Frame&, const Frame&) = default;
};

template <class T>
using Malloced = std::unique_ptr<T, decltype([](void* memory) { std::free(memory); })>;

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

/// Clang writes no table of addresses, which dwfl_module_addrdie() would need.
Dwarf_Die* find_unit(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) > 0) return unit;
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

/// Adds a frame for each inlined function at `address`, and moves `frame` to the outermost call.
void add_inlined(Dwarf_Die* unit, Dwarf_Addr address, Frame& frame, std::vector<Frame>& frames) {
  Dwarf_Die* scopes = nullptr;
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(unit, &files, nullptr) != 0) return;
  if (dwarf_getscopes(unit, address, &scopes) <= 0) return;
  const Malloced<Dwarf_Die> innermost(scopes);
  const int count = dwarf_getscopes_die(innermost.get(), &scopes);
  if (count <= 0) return;
  const Malloced<Dwarf_Die> enclosing(scopes);
  for (Dwarf_Die& scope : std::span(enclosing.get(), static_cast<std::size_t>(count))) {
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    Dwarf_Attribute value{};
    const char* name = dwarf_formstring(dwarf_attr_integrate(&scope, DW_AT_linkage_name, &value));
    frames.push_back(frame);
    frames.back().symbol = or_empty(name != nullptr ? name : dwarf_diename(&scope));
    Dwarf_Word file = 0;
    dwarf_formudata(dwarf_attr(&scope, DW_AT_call_file, &value), &file);
    dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &value), &frame.line);
    frame.file = or_empty(dwarf_filesrc(files, file, nullptr, nullptr));
  }
}

void add_frames(Dwfl* process, Dwarf_Addr address, std::vector<Frame>& frames) {
  Dwfl_Module* module = dwfl_addrmodule(process, address);
  if (module == nullptr) return frames.push_back({.module = "no file"});
  Dwarf_Addr start = 0;
  const std::string path = or_empty(
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
  Frame frame{.symbol = or_empty(dwfl_module_addrname(module, address)),
              .module = path.substr(path.rfind('/') + 1),
              .offset = address - start};
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = find_unit(module, address, bias);
  if (Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr) {
    int number = 0;
    dwarf_lineno(line, &number);
    frame.file = or_empty(dwarf_linesrc(line, nullptr, nullptr));
    frame.line = static_cast<Dwarf_Word>(number);
    add_inlined(unit, address - bias, frame, frames);
  }
  frames.push_back(std::move(frame));
}

/// Whether it is code of the kind that lies between a worker's start and the user's function.
bool is_plumbing(const Frame& frame) {
  const auto starts = [](std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [text](auto start) { return text.starts_with(start); });
  };
  const auto is_in = [&frame](const char* folder) {
    return frame.file.find(folder) != std::string::npos;
  };
  std::string_view name = frame.symbol;
  name.remove_prefix(std::min(name.find_first_not_of("_ZNK"), name.size()));
  return starts(frame.module, {"libtuned.", "libc.", "libstdc++.", "libpthread."}) ||
         frame.symbol == "_start" || frame.symbol == "__wrap_main" || is_in("/include/c++/") ||
         is_in("/include/tuned/") ||
         (frame.symbol.starts_with("_Z") &&
          starts(name, {"St", "5tuned6detail", "5tuned4tune6detail"}));
}

std::string describe(const Frame& frame) {
  const std::string symbol = frame.symbol.substr(0, frame.symbol.find('@'));
  const Malloced<char> plain(symbol.starts_with("_Z")
                                 ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                                 : nullptr);
  std::string text = plain ? plain.get() : symbol;
  if (text.size() > max_name_bytes) text.replace(max_name_bytes, std::string::npos, "...");
  if (text.empty()) text = "offset " + std::to_string(frame.offset);
  if (frame.file.empty()) return text + " in " + frame.module;
  return text + " at " + frame.file + ':' + std::to_string(frame.line);
}

void print(std::span<const Frame> frames) {
  for (std::size_t lines = 0; !frames.empty() && lines < max_lines; ++lines) {
    const auto other = [&frames](const Frame& frame) { return frame != frames.front(); };
    const auto equal = std::ranges::find_if(frames, other) - frames.begin();
    std::printf("  %s%s\n", describe(frames.front()).c_str(), equal > 1 ? ", repeatedly" : "");
    frames = frames.subspan(static_cast<std::size_t>(equal));
  }
  if (!frames.empty()) std::puts("  ...");
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int hexadecimal = 16;
  static constexpr Dwfl_Callbacks callbacks{.find_elf = dwfl_linux_proc_find_elf,
                                            .find_debuginfo = dwfl_standard_find_debuginfo};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> process(dwfl_begin(&callbacks), dwfl_end);
  if (!process || dwfl_linux_proc_maps_report(process.get(), stdin) != 0) return 1;
  dwfl_report_end(process.get(), nullptr, nullptr);

  std::vector<Frame> frames;
  for (const char* address : std::span(argv + 1, argv + argc)) {
    add_frames(process.get(), std::strtoull(address, nullptr, hexadecimal), frames);
  }
  if (!std::ranges::all_of(frames, is_plumbing)) {
    while (is_plumbing(frames.back())) frames.pop_back();
  }
  print(frames);
  return 0;
}
