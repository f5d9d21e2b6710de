#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

inline constexpr std::size_t image_pixels = 28 * 28;
inline constexpr int image_classes = 10;

/// A view of grey images, one after the other, and the class of each.
struct Images {
  std::span<const std::uint8_t> pixels, labels;

  [[nodiscard]] std::size_t size() const { return labels.size(); }
  [[nodiscard]] Images first(std::size_t count) const {
    return {pixels.first(count * image_pixels), labels.first(count)};
  }
  [[nodiscard]] Images last(std::size_t count) const {
    return {pixels.last(count * image_pixels), labels.last(count)};
  }
};

struct ImageFiles {
  std::vector<std::uint8_t> pixels, labels;

  [[nodiscard]] Images view() const { return {pixels, labels}; }
};

/// Reads the part "train" (60,000 images) or "t10k" (the 10,000 test images) of Debian's package
/// dataset-fashion-mnist.
ImageFiles read_fashion_mnist(const std::string& part);
