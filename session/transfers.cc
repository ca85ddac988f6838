#include "session/transfers.h"

#include <algorithm>
#include <cstring>

#include "absl/container/flat_hash_set.h"
#include "core/memory.h"
#include "graph/device_work.h"
#include "graph/held.h"
#include "graph/op_record.h"
#include "graph/passing.h"

namespace hr {
namespace {

// One thread cannot keep up with the bus.
void CopyBytes(RunContext& run, const void* from, void* to, int64_t bytes) {
  constexpr int64_t kChunk = 64 << 10;
  run.ParallelFor(CeilDiv(bytes, kChunk), kChunk / 8, [&](int64_t begin, int64_t end, int) {
    std::memcpy(static_cast<char*>(to) + begin * kChunk, static_cast<const char*>(from) + begin * kChunk,
                std::min(bytes, end * kChunk) - begin * kChunk);
  });
}

int64_t BytesOf(const NodeContext& c) { return c.output().num_elements() * SizeOf(c.output_type()); }

absl::StatusOr<Kernel> PrepareUpload(PrepareContext& c) {
  return [queue = QueueOf(c), bytes = BytesOf(c)](RunContext& run) {
    return queue->Upload(run.output(), bytes, [&](char* staged) { CopyBytes(run, run.input(0), staged, bytes); });
  };
}

absl::StatusOr<Kernel> PrepareDownload(PrepareContext& c) {
  return [queue = QueueOf(c), bytes = BytesOf(c), dtype = c.output_type(),
          shape = c.output()](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const std::shared_ptr<void> staged,
                        Preparation::StateOf(run).devices->StartDownload(*queue, run.input(0), bytes));
    SetOutput(run, 0, Tensor::Borrow(dtype, shape, staged.get(), staged));
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareWait(PrepareContext& c) {
  return [queue = QueueOf(c), bytes = BytesOf(c)](RunContext& run) {
    const internal::RunState& state = Preparation::StateOf(run);
    HR_RETURN_IF_ERROR(state.devices->AwaitDownloads(*queue, *state.stop));
    CopyBytes(run, run.input(0), run.output(), bytes);
    return absl::OkStatus();
  };
}

// A value that is known beforehand passes through these, so they run only for the others.
Op Transfer(std::string_view name, std::string_view signature, KernelFactory kernel) {
  return Op(name, signature).ShapesRule(ForwardAll).Cpu(std::move(kernel)).With(KeepsOnHost({"on_host", "on_its_way"}));
}

const RegisteredOp kTransfers[] = {
    Transfer("_Upload", "on_host: T -> on_gpu: T", PrepareUpload),
    Transfer("_Download", "on_gpu: T -> on_its_way: T", PrepareDownload).With(HoldsOutputs),
    Transfer("_Wait", "on_its_way: T -> on_host: T", PrepareWait),
};

class Carrier {
 public:
  Carrier(const Subgraph& from, absl::Span<Queue* const> fetches, const Placement& placement) : before_(placement) {
    const auto want = [&](Value value, Queue* place) {
      const Queue* home = HomeOf(value, before_);
      if (home != nullptr && home != place) leaving_.insert(value);
    };
    for (const Node* node : from.LiveNodes()) {
      for (int i = 0; i < node->inputs().size(); ++i) {
        if (const auto place = HomeOfInput(*node, i, before_)) want(node->inputs()[i], *place);
      }
    }
    for (size_t i = 0; i < fetches.size(); ++i) want(from.fetches[i], fetches[i]);
  }

  Values Copy(const Node& node, Values inputs, Subgraph& to) {
    Queue* queue = before_[IdOf(node)];
    for (int i = 0; i < inputs.size(); ++i) {
      if (const auto place = HomeOfInput(node, i, before_)) inputs[i] = Bring(inputs[i], *place, to);
    }
    const Node& copy = Add(CopySpec(node, std::move(inputs)), node, queue, to);
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (leaving_.contains(node.output(i)))
        downloads_[copy.output(i)] =
            Add({"_Download", {copy.output(i)}}, node, HomeOf(node.output(i), before_), to).output();
    }
    return OutputsOf(copy);
  }

  Value Bring(Value value, Queue* place, Subgraph& to) {
    Queue* home = HomeOf(value, after_);
    if (home == place) return value;
    if (const auto found = arrived_.find(std::pair(value, place)); found != arrived_.end()) return found->second;
    const NodeSpec spec =
        place == nullptr ? NodeSpec{"_Wait", {downloads_.at(value)}} : NodeSpec{"_Upload", {Bring(value, nullptr, to)}};
    return arrived_[{value, place}] = Add(spec, *value.node, place != nullptr ? place : home, to).output();
  }

  const Placement& placement() const { return after_; }

 private:
  const Node& Add(NodeSpec spec, const Node& origin, Queue* queue, Subgraph& to) {
    after_.push_back(queue);
    return to.Add(std::move(spec), origin);
  }

  const Placement& before_;
  Placement after_;
  absl::flat_hash_set<Value> leaving_;  // of the graph before
  absl::flat_hash_map<Value, Value> downloads_;
  absl::flat_hash_map<std::pair<Value, Queue*>, Value> arrived_;
};

}  // namespace

absl::StatusOr<Subgraph> AddTransfers(Subgraph graph, absl::Span<Queue* const> fetches, Placement& placement) {
  if (std::ranges::none_of(placement, std::identity()) && std::ranges::none_of(fetches, std::identity())) return graph;
  Carrier carrier(graph, fetches, placement);
  HR_ASSIGN_OR_RETURN(Subgraph result, Transform(graph, [&](const Node& node, Values inputs, Subgraph& to) {
                        return carrier.Copy(node, std::move(inputs), to);
                      }));
  for (size_t i = 0; i < fetches.size(); ++i) result.fetches[i] = carrier.Bring(result.fetches[i], fetches[i], result);
  placement = carrier.placement();
  return result;
}

}  // namespace hr
