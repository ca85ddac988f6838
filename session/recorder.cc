#include "session/recorder.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "graph/cost.h"
#include "graph/op_record.h"
#include "graph/provenance.h"

namespace hr {
namespace {

std::string KeyOf(const Profile::Step& step) {
  return absl::StrCat(step.device, "\n", step.ops, "\n", absl::StrJoin(step.nodes, "\n"));
}

int64_t FlopsOf(const Plan& plan, const Step& step, absl::Span<const Tensor> tensors) {
  int64_t flops = 0;
  for (const Step* part : step.parts) flops += FlopsOf(plan, *part, tensors);
  if (!step.parts.empty() || step.outputs.empty()) return flops;
  const std::vector<TensorInfo> inputs = plan.InfosOf(step.inputs, tensors);
  std::vector<TensorInfo> outputs = plan.InfosOf(step.outputs, tensors);
  const int64_t epilogue = (std::ssize(step.members) - 1) * outputs[0].shape.num_elements();
  return std::max<int64_t>(0,
                           CountFlops({*step.members[0].node, Pointers(inputs), absl::MakeSpan(outputs)}) + epilogue);
}

// A tensor that is only handed on is not counted, and of a table only the rows that are picked.
int64_t BytesOf(const Plan& plan, const Step& step, absl::Span<const Tensor> tensors) {
  const Node& node = *step.members[0].node;
  if (step.parts.empty() && (step.holds_outputs() || OpOf(node)->is_view)) return 0;
  const auto total = [&](absl::Span<const int> slots) {
    int64_t bytes = 0;
    for (const TensorInfo& info : plan.InfosOf(slots, tensors))
      bytes += info.dtype == kString ? 0 : std::max<int64_t>(0, info.shape.num_elements()) * SizeOf(info.dtype);
    return bytes;
  };
  const bool picks = step.parts.empty() && OpOf(node)->picks_rows && OpOf(node)->picks_rows(node);
  return total(step.outputs) + total(picks ? step.outputs : step.inputs);
}

Profile::Step Describe(const Plan& plan, const Step& step, absl::Span<const Tensor> tensors) {
  const std::vector<const Node*> origins = step.Origins();
  Profile::Step described = {.ops = step.Ops(),
                             .declared_at = origins[0]->declared_at(),
                             .device = "/device:" + step.Device(),
                             .shapes = absl::StrCat(Listed(Pointers(plan.InfosOf(step.inputs, tensors))), " -> ",
                                                    Listed(Pointers(plan.InfosOf(step.outputs, tensors))))};
  for (const Node* origin : origins) described.nodes.push_back(origin->name());
  return described;
}

}  // namespace

Recorder::Recorder(Profile& profile) : profile_(profile) {
  ++profile.runs;
  for (int place = 0; const Profile::Step& step : profile.steps) places_[KeyOf(step)] = place++;
}

absl::Status Recorder::Time(const std::shared_ptr<const Plan>& plan, const Step& step, absl::Span<const Tensor> tensors,
                            absl::FunctionRef<absl::Status()> perform) {
  const absl::Duration outer = std::exchange(inner_, absl::ZeroDuration());
  const absl::Time start = absl::Now();
  HR_RETURN_IF_ERROR(perform());
  const absl::Duration duration = absl::Now() - start;

  Known& known = known_[&step];
  if (known.plan == nullptr) known = {plan, PlaceOf(Describe(*plan, step, tensors))};
  Profile::Step& totals = profile_.steps[known.place];
  ++totals.calls;
  totals.time += duration - inner_;
  totals.flops += FlopsOf(*plan, step, tensors);
  totals.bytes += BytesOf(*plan, step, tensors);
  AddSpan({known.place, 0, start, duration});
  for (Profile::Span& span : helped_) {
    span.step = known.place;
    AddSpan(span);
  }
  helped_.clear();
  inner_ = outer + (absl::Now() - start);
  return absl::OkStatus();
}

// A thread's shares of one step follow each other closely, and make one span.
void Recorder::Worked(int worker, absl::Time start, absl::Time end) {
  if (worker == 0) return;
  const std::lock_guard lock(mutex_);
  const auto span = std::ranges::find(helped_, worker, &Profile::Span::thread);
  if (span == helped_.end()) return helped_.push_back({0, worker, start, end - start});
  span->duration = end - span->start;
}

void Recorder::Add(const Profile& other, const std::string& task) {
  std::vector<int> places;
  for (const Profile::Step& step : other.steps) {
    places.push_back(PlaceOf({step.ops, step.nodes, step.declared_at, task + step.device, step.shapes}));
    Profile::Step& totals = profile_.steps[places.back()];
    totals.calls += step.calls;
    totals.time += step.time;
    totals.flops += step.flops;
    totals.bytes += step.bytes;
  }
  for (Profile::Span span : other.spans) {
    if (span.step < 0 || span.step >= places.size()) continue;
    span.step = places[span.step];
    AddSpan(span);
  }
}

int Recorder::PlaceOf(Profile::Step step) {
  const auto [entry, is_new] = places_.try_emplace(KeyOf(step), std::ssize(profile_.steps));
  if (is_new) profile_.steps.push_back(std::move(step));
  return entry->second;
}

void Recorder::AddSpan(const Profile::Span& span) {
  if (std::ssize(profile_.spans) < Profile::kMostSpans) profile_.spans.push_back(span);
}

}  // namespace hr
