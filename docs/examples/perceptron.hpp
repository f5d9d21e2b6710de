#pragma once

#include <filesystem>
#include <memory>

#include "images.hpp"

struct PerceptronSettings {
  int width = 256;  ///< Of the first hidden layer. The second has half as many units.
  double learning_rate = 1e-3;
  double weight_decay = 0;
  double dropout = 0;
  int epochs = 1;  ///< The learning rate falls to zero over this many.
  unsigned seed = 0;
};

/// A multilayer perceptron with two hidden layers of ReLUs, trained by AdamW on one core.
class Perceptron {
 public:
  explicit Perceptron(const PerceptronSettings& settings);
  Perceptron(const Perceptron&) = delete;
  Perceptron& operator=(const Perceptron&) = delete;
  ~Perceptron();

  /// One pass over `images`, in random order.
  void train_epoch(const Images& images);
  /// The share of `images` that it classifies correctly.
  [[nodiscard]] double accuracy(const Images& images) const;

  void save(const std::filesystem::path& file) const;
  /// Goes on where a perceptron with the same settings was saved.
  void load(const std::filesystem::path& file);

 private:
  struct State;  // Keeps Eigen, and the processor flags that it is built with, in one file.
  PerceptronSettings settings_;
  std::unique_ptr<State> state_;
};
