#include "runtime/code/elf_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <tuned/error.hpp>

namespace tuned::runtime {
namespace {

using Dynamic = ElfW(Dyn);

[[noreturn]] void malformed() {
  throw Error(ErrorCode::invalid_argument, "a file is no program or library for this host");
}

template <class T>
ElfFile::Edit overwrite(std::uint64_t offset, const T& value) {
  std::string bytes(sizeof value, '\0');
  std::memcpy(bytes.data(), &value, sizeof value);
  return {offset, std::move(bytes)};
}

/// The length of `path` up to and including its last slash.
std::uint32_t folder_length(const std::string& path) {
  return static_cast<std::uint32_t>(path.rfind('/') + 1);
}

}  // namespace

template <class T>
std::vector<T> ElfFile::read_array(std::uint64_t offset, std::uint64_t count) const {
  const std::string bytes = read(offset, count * sizeof(T));
  std::vector<T> items(bytes.size() / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), bytes.size());
  return items;
}

ElfFile::ElfFile(int fd) : fd_(fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) malformed();
  size_ = static_cast<std::uint64_t>(status.st_size);
  header_ = read_array<ElfW(Ehdr)>(0, 1).front();
  if (std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0 ||
      header_.e_phentsize != sizeof(Segment)) {
    malformed();
  }
  segments_ = read_array<Segment>(header_.e_phoff, header_.e_phnum);
  const auto dynamic = std::ranges::find(segments_, ElfW(Word){PT_DYNAMIC}, &Segment::p_type);
  if (dynamic == segments_.end()) return;
  dynamic_offset_ = dynamic->p_offset;
  dynamic_ = read_array<Dynamic>(dynamic_offset_, dynamic->p_filesz / sizeof(Dynamic));
  dynamic_.erase(std::ranges::find(dynamic_, DT_NULL, &Dynamic::d_tag), dynamic_.end());
}

std::string ElfFile::read(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) malformed();
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    const ssize_t got = ::pread(fd_, &bytes[done], size - done, static_cast<off_t>(offset + done));
    if (got <= 0) malformed();
    done += static_cast<std::size_t>(got);
  }
  return bytes;
}

std::string ElfFile::read_string(std::uint64_t offset) const {
  constexpr std::uint64_t usual_bytes = 128;
  std::string text = read(offset, std::min(usual_bytes, size_ - offset));
  if (text.find('\0') == std::string::npos) {
    text = read(offset, std::min<std::uint64_t>(PATH_MAX, size_ - offset));
  }
  text.resize(std::strlen(text.c_str()));
  return text;
}

std::uint64_t ElfFile::value_of(std::int64_t tag) const {
  const auto entry = std::ranges::find(dynamic_, tag, &Dynamic::d_tag);
  return entry == dynamic_.end() ? 0 : entry->d_un.d_val;
}

std::uint64_t ElfFile::offset_of(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return segment.p_offset + (address - segment.p_vaddr);
    }
  }
  malformed();
}

std::string ElfFile::dynamic_string(std::uint64_t index) const {
  return read_string(offset_of(value_of(DT_STRTAB)) + index);
}

std::vector<std::string> ElfFile::needed() const {
  std::vector<std::string> names;
  for (const Dynamic& entry : dynamic_) {
    if (entry.d_tag == DT_NEEDED) names.push_back(dynamic_string(entry.d_un.d_val));
  }
  return names;
}

std::vector<std::string> ElfFile::needed_versions() const {
  std::vector<std::string> names;
  if (value_of(DT_VERNEED) == 0) return names;
  for (std::uint64_t offset = offset_of(value_of(DT_VERNEED));;) {
    const auto library = read_array<ElfW(Verneed)>(offset, 1).front();
    std::uint64_t next = offset + library.vn_aux;
    for (int i = 0; i < library.vn_cnt; ++i) {
      const auto version = read_array<ElfW(Vernaux)>(next, 1).front();
      if ((version.vna_flags & VER_FLG_WEAK) == 0)
        names.push_back(dynamic_string(version.vna_name));
      next += version.vna_next;
    }
    if (library.vn_next == 0) return names;
    offset += library.vn_next;
  }
}

std::vector<std::string> ElfFile::exported_functions() const {
  using Symbol = ElfW(Sym);
  std::vector<std::string> names;
  for (const auto& section : read_array<ElfW(Shdr)>(header_.e_shoff, header_.e_shnum)) {
    if (section.sh_type != SHT_DYNSYM) continue;
    for (const auto& symbol :
         read_array<Symbol>(section.sh_offset, section.sh_size / sizeof(Symbol))) {
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC)) {
        names.push_back(dynamic_string(symbol.st_name));
      }
    }
  }
  return names;
}

bool ElfFile::names(const std::string& symbol) const {
  if (value_of(DT_STRTAB) == 0) return false;
  const std::string strings = read(offset_of(value_of(DT_STRTAB)), value_of(DT_STRSZ));
  return ::memmem(strings.data(), strings.size(), symbol.c_str(), symbol.size() + 1) != nullptr;
}

std::vector<ElfFile::Edit> ElfFile::search_path_edits() const {
  std::vector<Edit> edits;
  std::uint64_t offset = dynamic_offset_;
  for (const Dynamic& entry : dynamic_) {
    Dynamic edited = entry;
    if (entry.d_tag == DT_RPATH && value_of(DT_RUNPATH) == 0) edited.d_tag = DT_RUNPATH;
    if (entry.d_tag == DT_NEEDED)
      edited.d_un.d_val += folder_length(dynamic_string(entry.d_un.d_val));
    if (edited.d_tag != entry.d_tag || edited.d_un.d_val != entry.d_un.d_val) {
      edits.push_back(overwrite(offset, edited));
    }
    offset += sizeof(Dynamic);
  }

  // The list of needed symbol versions names those libraries again.
  if (value_of(DT_VERNEED) == 0) return edits;
  for (offset = offset_of(value_of(DT_VERNEED));;) {
    auto entry = read_array<ElfW(Verneed)>(offset, 1).front();
    if (const auto length = folder_length(dynamic_string(entry.vn_file)); length != 0) {
      entry.vn_file += length;
      edits.push_back(overwrite(offset, entry));
    }
    if (entry.vn_next == 0) return edits;
    offset += entry.vn_next;
  }
}

}  // namespace tuned::runtime
