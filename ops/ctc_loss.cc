// CTCLoss: minus the logarithm of the chance of all the paths that spell a sequence's labels. The last class is the
// blank.
#include <string>
#include <utility>
#include <vector>

#include "core/dispatch.h"
#include "ops/ctc.h"

namespace hr::ops::ctc {
namespace {

absl::Status LossShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape logits, LogitsShape(c));
  HR_RETURN_IF_ERROR(RequireShape(c, 1, {Dim(), 2}));
  HR_RETURN_IF_ERROR(RequireShape(c, 2, {c.input(1).dim(0)}));
  c.set_output(0, {logits.dim(1)});
  c.set_output(1, logits);
  return absl::OkStatus();
}

// The states that a path goes through: a sequence's labels, with a blank before and after each.
using States = std::vector<int32_t>;

class Loss {
 public:
  explicit Loss(PrepareContext& c)
      : in_(c),
        count_(c.input(2)[0]),
        threads_(c.threads()),
        collapses_(c.attr<bool>("preprocess_collapse_repeated")),
        merges_(c.attr<bool>("ctc_merge_repeated")),
        skips_long_(c.attr<bool>("ignore_longer_outputs_than_inputs")) {}

  template <class T>
  absl::Status Run(RunContext& run) const {
    HR_RETURN_IF_ERROR(in_.CheckLengths(run));
    HR_ASSIGN_OR_RETURN(const std::vector<States> all, ReadLabels(run));
    const int64_t most = std::ssize(std::ranges::max(all, {}, &States::size));
    HR_ASSIGN_OR_RETURN(const Tensor room, Tensor::Allocate(kDouble, {threads_, in_.steps + 2, most + 1}));
    std::fill_n(run.output<T>(1), in_.Offset(in_.steps, 0), 0);
    run.ParallelFor(in_.batch, 60 * in_.steps * (in_.classes + 4 * most), [&](int64_t begin, int64_t end, int worker) {
      double* own = room.data<double>() + room.num_elements() / threads_ * worker;
      for (int64_t b = begin; b < end; ++b) run.output<T>(0)[b] = all[b].empty() ? 0 : Score<T>(run, b, all[b], own);
    });
    return absl::OkStatus();
  }

 private:
  // A sequence that is to be skipped gets no states.
  absl::StatusOr<std::vector<States>> ReadLabels(const RunContext& run) const {
    const int64_t* places = run.input<int64_t>(1);
    for (int64_t i = 0; i < count_; ++i) {
      const std::pair place(places[2 * i], places[2 * i + 1]);
      HR_REQUIRE(place.first >= 0 && place.first < in_.batch && place.second >= 0, "labels_indices[", i,
                 "] is out of range for a batch of ", in_.batch);
      HR_REQUIRE(i == 0 || std::pair(places[2 * i - 2], places[2 * i - 1]) < place, "labels_indices[", i,
                 "] is repeated or out of order");
    }
    std::vector<States> all(in_.batch);
    for (int64_t b = 0, end = 0; b < in_.batch; ++b) {
      const int64_t begin = end;
      while (end < count_ && places[2 * end] == b) ++end;
      HR_REQUIRE(end > begin, "sequence ", b, " has no labels");
      HR_ASSIGN_OR_RETURN(all[b], StatesOf({run.input<int32_t>(2) + begin, static_cast<size_t>(end - begin)}, b));
      if (end - begin <= in_.Length(run, b)) continue;
      HR_REQUIRE(skips_long_, "sequence ", b, " has ", end - begin, " labels, but only ", in_.Length(run, b),
                 " steps; ignore_longer_outputs_than_inputs would skip it");
      all[b].clear();
    }
    return all;
  }

  // Labels from the blank on are padding.
  absl::StatusOr<States> StatesOf(absl::Span<const int32_t> labels, int64_t b) const {
    const auto blank = static_cast<int32_t>(in_.classes - 1);
    States states = {blank};
    for (size_t i = 0; i < labels.size(); ++i) {
      HR_REQUIRE(labels[i] >= 0, "sequence ", b, " has the negative label ", labels[i]);
      if (labels[i] >= blank || (collapses_ && i > 0 && labels[i] == labels[i - 1])) continue;
      HR_REQUIRE(i == 0 || labels[i - 1] < blank, "sequence ", b, " has the label ", labels[i - 1],
                 " before its end, but labels must be below the blank, which is ", blank);
      states.insert(states.end(), {labels[i], blank});
    }
    return states;
  }

  // The chance of being in state `u`, from those of one step earlier or later. `way` is -1 or 1, towards that step.
  double Reaching(const States& states, const double* chances, int64_t u, int way) const {
    const auto exists = [&](int64_t v) { return v >= 0 && v < std::ssize(states); };
    const bool is_blank = u % 2 == 0;
    double sum = merges_ || is_blank ? chances[u] : kNever<double>;
    if (exists(u + way)) sum = LogAdd(sum, chances[u + way]);
    const int64_t beyond = u + int64_t{2} * way;
    if (!is_blank && exists(beyond) && !(merges_ && states[u] == states[beyond])) sum = LogAdd(sum, chances[beyond]);
    return sum;
  }

  // Returns one sequence's loss, and writes its gradient: each class's probability, less its share in the paths.
  template <class T>
  double Score(const RunContext& run, int64_t b, const States& states, double* room) const {
    const int64_t length = in_.Length(run, b), count = std::ssize(states);
    double *totals = room, *later = totals + length, *now = later + count, *forward = now + count;
    const auto emitted = [&](int64_t t, int64_t u) { return in_.Logits<T>(run, t, b)[states[u]] - totals[t]; };
    for (int64_t t = 0; t < length; ++t) {
      totals[t] = LogTotal<double>(in_.Logits<T>(run, t, b));
      for (int64_t u = 0; u < count; ++u) {
        const double before = t > 0 ? Reaching(states, forward + (t - 1) * count, u, -1) : u < 2 ? 0 : kNever<double>;
        forward[t * count + u] = before + emitted(t, u);
      }
    }
    const double* last = forward + length * count - 1;
    const double chance = count > 1 ? LogAdd(last[0], last[-1]) : last[0];

    for (int64_t t = length - 1; t >= 0; --t, std::swap(now, later)) {
      T* gradient = run.output<T>(1) + in_.Offset(t, b);
      std::ranges::transform(in_.Logits<T>(run, t, b), gradient, [&](T logit) { return std::exp(logit - totals[t]); });
      for (int64_t u = 0; u < count && chance != kNever<double>; ++u) {
        const double after = t < length - 1 ? Reaching(states, later, u, 1) : u >= count - 2 ? 0 : kNever<double>;
        gradient[states[u]] -= std::exp(forward[t * count + u] + after - chance);
        now[u] = after + emitted(t, u);
      }
    }
    return -chance;
  }

  Sequences in_;
  int64_t count_;  // of all the labels
  int threads_;
  bool collapses_, merges_, skips_long_;
};

Grads LossGradient(const GradContext& g) {
  const std::string message = "CTCLoss has no second derivative";
  if (g.grad(1)) return {Fault(absl::NotFoundError(message))};
  return {Reshape(g.dy(0), {-1, 1}) * Build("PreventGradient", {g.output(1)}, {{"message", message}})};
}

const RegisteredOp kLoss =
    Op("CTCLoss",
       "inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32 -> loss: T, gradient: T")
        .Type("T", {kFloat, kDouble}, kFloat)
        .Optional("preprocess_collapse_repeated", false)
        .Optional("ctc_merge_repeated", true)
        .Optional("ignore_longer_outputs_than_inputs", false)
        .ShapesRule(LossShapes)
        .Cpu([](PrepareContext& c) {
          return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() -> Kernel {
            return [loss = Loss(c)](RunContext& run) { return loss.Run<T>(run); };
          });
        })
        .Gradient(LossGradient);

}  // namespace
}  // namespace hr::ops::ctc
