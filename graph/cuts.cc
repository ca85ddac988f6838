#include "graph/cuts.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace hr {
namespace {

// The search takes time and memory in the square of this.
constexpr int kMostBlocks = 512;

// The places at which a cut is considered: of each stretch of steps, the one that the fewest bytes cross.
std::vector<int> Candidates(int steps, absl::Span<const Lifetime> tensors) {
  std::vector<double> crossing(steps + 1);
  for (const Lifetime& tensor : tensors) {
    if (!tensor.replayable) continue;
    crossing[tensor.first + 1] += tensor.bytes;
    crossing[tensor.last + 1] -= tensor.bytes;
  }
  std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
  const int stretch = steps / kMostBlocks + 1;
  std::vector<int> places = {0};
  for (int begin = 1; begin < steps; begin += stretch) {
    const auto least = std::min_element(crossing.begin() + begin, crossing.begin() + std::min(begin + stretch, steps));
    places.push_back(static_cast<int>(least - crossing.begin()));
  }
  return places;
}

// A block is the steps from one candidate to the next, and a segment is a run of blocks.
class Blocks {
 public:
  Blocks(int steps, absl::Span<const Lifetime> tensors)
      : starts_(Candidates(steps, tensors)),
        count_(static_cast<int>(starts_.size())),
        needed_(count_),
        fixed_(count_),
        reaching_(count_, std::vector<double>(count_ + 1)) {
    const auto block = [&](int step) { return std::ranges::upper_bound(starts_, step) - starts_.begin() - 1; };
    for (const Lifetime& tensor : tensors) {
      if (tensor.needed) (tensor.replayable ? needed_ : fixed_)[block(tensor.first)] += tensor.bytes;
      if (tensor.replayable) reaching_[block(tensor.first)][block(tensor.last)] += tensor.bytes;
    }
    std::partial_sum(fixed_.begin(), fixed_.end(), fixed_.begin());
    for (std::vector<double>& row : reaching_) std::partial_sum(row.rbegin(), row.rend(), row.rbegin());
  }

  // What one segment would take.
  double total() const { return std::accumulate(needed_.begin(), needed_.end(), fixed_.back()); }

  // Cuts under which no segment takes more than `budget`; none if there are no such.
  std::vector<int> CutsWithin(double budget) const {
    // For a cut before each block: the fewest bytes that cross it or earlier cuts, and the previous cut for that.
    std::vector<double> kept(count_ + 1, kNever);
    std::vector<int> previous(count_ + 1);
    kept[0] = 0;
    for (int end = 1; end <= count_; ++end) {
      double load = fixed_[end - 1], leaving = 0;
      for (int begin = end - 1; begin >= 0 && (load += needed_[begin]) <= budget; --begin) {
        leaving += reaching_[begin][end];
        if (kept[begin] + load > budget || kept[begin] + leaving > kept[end]) continue;
        kept[end] = kept[begin] + leaving;
        previous[end] = begin;
      }
    }
    std::vector<int> cuts;
    for (int end = count_; end > 0 && kept[end] < kNever; end = previous[end]) cuts.push_back(starts_[previous[end]]);
    std::ranges::reverse(cuts);
    return cuts;
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  std::vector<int> starts_;
  int count_;
  std::vector<double> needed_;                 // the replayable bytes that each block makes for the backward pass
  std::vector<double> fixed_;                  // the others, summed up to and with each block
  std::vector<std::vector<double>> reaching_;  // [a][b]: the bytes made in block a and read in block b or later
};

}  // namespace

std::vector<int> ChooseCuts(int steps, absl::Span<const Lifetime> tensors) {
  constexpr int kHalvings = 12;
  const Blocks blocks(steps, tensors);
  std::vector<int> best = {0};
  double low = 0, high = blocks.total();
  for (int i = 0; i < kHalvings; ++i) {
    const double budget = (low + high) / 2;
    std::vector<int> cuts = blocks.CutsWithin(budget);
    (cuts.empty() ? low : high) = budget;
    if (!cuts.empty()) best = std::move(cuts);
  }
  return best;
}

}  // namespace hr
