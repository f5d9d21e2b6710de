#include "images.hpp"

#include <arpa/inet.h>
#include <zlib.h>

#include <memory>
#include <stdexcept>

namespace {

/// An IDX file holds its type, the size of each dimension, and then the values.
std::vector<std::uint8_t> read_idx(const std::string& name, std::uint32_t dimensions) {
  const std::string path = "/usr/share/datasets/fashion-mnist/" + name;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) {
    throw std::runtime_error("cannot open " + path +
                             ". Install the package dataset-fashion-mnist.");
  }
  const auto require = [&](bool holds) {
    if (!holds) throw std::runtime_error(path + " is damaged. Install its package again.");
  };
  const auto read_number = [&] {
    std::uint32_t big_endian = 0;
    require(gzfread(&big_endian, sizeof big_endian, 1, file.get()) == 1);
    return ntohl(big_endian);
  };

  constexpr std::uint32_t unsigned_bytes = 0x800;
  require(read_number() == unsigned_bytes + dimensions);
  std::size_t size = 1;
  for (std::uint32_t i = 0; i < dimensions; ++i) size *= read_number();
  std::vector<std::uint8_t> values(size);
  require(gzfread(values.data(), 1, size, file.get()) == size);
  return values;
}

}  // namespace

ImageFiles read_fashion_mnist(const std::string& part) {
  return {read_idx(part + "-images-idx3-ubyte.gz", 3), read_idx(part + "-labels-idx1-ubyte.gz", 1)};
}
