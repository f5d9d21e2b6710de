#pragma once

#include <vector>

namespace tuned::program {

/// A halt stops a program's clock, but not its sleeps, its GPU or a server that it waits for. So on
/// a busy machine an iteration can seem to take no time. This finds the training time that halts
/// have hidden. Times are on the program's clock.
class Halts {
 public:
  struct Halt {
    double time_s = 0;
    double length_s = 0;
  };

  /// The program has a checkpoint from an earlier attempt, so it is not too quick to halt.
  void note_resumed();
  void on_halt(Halt halt) { halts_.push_back(halt); }
  void on_iteration(double line_s, double next_line_s);

  /// The parts of the halts between two metric lines in which the program has trained. None unless
  /// the iteration was far shorter than usual, and halts can explain that.
  [[nodiscard]] std::vector<Halt> hidden(double line_s, double next_line_s) const;

 private:
  std::vector<Halt> halts_;
  double usual_s_ = 0;  ///< The mean of the iterations with nothing hidden.
  int iterations_ = 0;
};

[[nodiscard]] double length_of(const std::vector<Halts::Halt>& halts);

}  // namespace tuned::program
