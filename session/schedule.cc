#include "session/schedule.h"

#include <algorithm>
#include <numeric>

#include "graph/op_record.h"

namespace hr {
namespace {

constexpr int kNone = -1;

// A program does not know its batch size.
double GuessElements(const Shape& shape) {
  constexpr double kOpenSize = 64;
  double elements = 1;
  for (const int64_t size : shape.sizes()) elements *= size < 0 ? kOpenSize : static_cast<double>(size);
  return elements;
}

class Scheduler {
 public:
  explicit Scheduler(const Program& program)
      : program_(program), writers_(program.slots.size(), kNone), reads_(program.slots.size()) {
    const int count = std::ssize(program.steps);
    for (int i = 0; i < count; ++i) {
      for (const int slot : program.steps[i].inputs) ++reads_[slot];
      for (const int slot : program.steps[i].outputs) writers_[slot] = i;
    }
    for (const int slot : program.fetches) ++reads_[slot];
    // Light steps that follow each other may be tiled together, so nothing is put between them.
    std::vector<int> next_product(count + 1, count);
    for (int i = count; i-- > 0;) next_product[i] = op(i).takes_epilogue ? i : next_product[i + 1];

    places_.resize(count);
    std::iota(places_.begin(), places_.end(), 0);
    for (int i = 0, first_free = 0; i < count; ++i) {
      if (op(i).stateful) first_free = i + 1;
      if (op(i).stateful || !BoilsDown(program.steps[i])) continue;
      std::vector<int> moving = {i};
      const int place = next_product[std::max(first_free, Earliest(moving))];
      for (const int step : moving) places_[step] = std::min(places_[step], place);
    }
  }

  // A step that has moved goes before the one whose place it shares.
  std::vector<int> Order() const {
    std::vector<int> order(places_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) { return std::tuple(places_[i], places_[i] == i, i); });
    return order;
  }

 private:
  const OpRecord& op(int step) const { return *OpOf(*program_.steps[step].members[0].node); }

  bool BoilsDown(const Step& step) const {
    constexpr double kLarge = 32 << 10, kFactor = 4;
    double read = 0, written = 0;
    for (const int slot : step.outputs) {
      if (!program_.slots[slot].shape().has_rank()) return false;
      written += GuessElements(program_.slots[slot].shape());
    }
    for (const int slot : step.inputs) {
      if (writers_[slot] != kNone && !op(writers_[slot]).holds_outputs)
        read += GuessElements(program_.slots[slot].shape());
    }
    return read >= kLarge && read >= kFactor * written;
  }

  // The first place at which the step in `moving` has its inputs. A few light steps that only it reads go with it, and
  // are added.
  int Earliest(std::vector<int>& moving) const {
    constexpr size_t kMostMoving = 6;
    int earliest = 0;
    for (size_t i = 0; i < moving.size(); ++i) {
      for (const int slot : program_.steps[moving[i]].inputs) {
        const int writer = writers_[slot];
        if (writer == kNone) continue;
        const OpRecord& record = op(writer);
        if ((record.pointwise || record.rearranges) && !record.stateful && reads_[slot] == 1 &&
            program_.steps[writer].outputs.size() == 1 && moving.size() < kMostMoving) {
          moving.push_back(writer);
        } else {
          earliest = std::max(earliest, places_[writer] + (places_[writer] == writer ? 1 : 0));
        }
      }
    }
    return earliest;
  }

  const Program& program_;
  std::vector<int> writers_;  // by slot
  std::vector<int> reads_;    // by slot
  std::vector<int> places_;   // by step
};

}  // namespace

void Schedule(Program& program) {
  std::vector<Step> steps;
  steps.reserve(program.steps.size());
  for (const int i : Scheduler(program).Order()) steps.push_back(std::move(program.steps[i]));
  program.steps = std::move(steps);
}

}  // namespace hr
