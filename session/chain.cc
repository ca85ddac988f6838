#include "session/chain.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/memory.h"
#include "graph/op_record.h"
#include "session/arena.h"

namespace hr {
namespace {

// A tile has one place along the axes before `axis`, and `length` places along that.
struct Cut {
  int axis = 0;
  int64_t length = 0;
};

// Where a step of the chain finds one of its tensors.
struct Operand {
  enum Base : uint8_t { kInput, kOutput, kScratch };

  Base base;
  int64_t index;  // among the whole's inputs or outputs, or an offset in a worker's scratch memory
  Ints strides;   // in bytes, for a place along each of the axes up to the cut
};

class ChainKernel {
 public:
  struct Part {
    int first_operand;
    int num_inputs;
    std::array<Kernel, 2> kernels;  // for a whole tile, and for the shorter one at the end of the cut axis
  };

  absl::Status operator()(RunContext& run) const {
    const int64_t along = CeilDiv(outer.back(), length), count = Shape(outer).num_elements() / outer.back() * along;
    run.ParallelFor(count, cost, [&](int64_t begin, int64_t end, int worker) {
      Stop never;  // only the caller's thread may look at the run's
      std::array<void*, Chain::kMostOperands> data;
      internal::RunState state = {.data = data.data(),
                                  .tensors = const_cast<Tensor*>(no_owners.data()),
                                  .scratch = run.scratch<char>(worker * worker_bytes),
                                  .stop = &never};
      RunContext inner(state);
      for (int64_t tile = begin; tile < end; ++tile) {
        Locate(run, tile / along, tile % along * length, state.scratch, data.data());
        const bool is_short = (tile % along + 1) * length > outer.back();
        for (const Part& part : parts) {
          state.inputs = &slots[part.first_operand];
          state.outputs = state.inputs + part.num_inputs;
          HR_CHECK(part.kernels[is_short](inner).ok());
        }
      }
    });
    return absl::OkStatus();
  }

  Ints outer;  // up to the cut axis
  int64_t length = 0;
  std::vector<Part> parts;
  std::vector<Operand> operands;
  std::vector<int> slots;  // 0, 1, 2, ...
  std::vector<Tensor> no_owners;
  int64_t worker_bytes = 0;
  int64_t cost = 0;

 private:
  void Locate(const RunContext& run, int64_t slab, int64_t start, char* scratch, void** data) const {
    for (const Operand& operand : operands) {
      const int index = static_cast<int>(operand.index);
      char* at = operand.base == Operand::kScratch  ? scratch + operand.index
                 : operand.base == Operand::kOutput ? run.output<char>(index)
                                                    : const_cast<char*>(run.input<char>(index));
      *data++ = at + start * operand.strides.back();
    }
    data -= operands.size();
    for (size_t axis = outer.size() - 1; axis-- > 0 && slab > 0; slab /= outer[axis]) {
      const int64_t place = slab % outer[axis];
      for (size_t i = 0; i < operands.size(); ++i)
        data[i] = static_cast<char*>(data[i]) + place * operands[i].strides[axis];
    }
  }
};

class ChainBuilder {
 public:
  ChainBuilder(const Chain& chain, const Step& whole, const Plan& plan)
      : whole_(whole), slots_(plan.slots), services_(plan.services), threads_(std::exchange(services_.threads, 1)) {
    for (const Chain::Link& link : chain.links) {
      if (!link.follows.empty()) links_.push_back(&link);
    }
    cut_ = ChooseCut(chain.outer);
    kernel_.outer.assign(chain.outer.begin(), chain.outer.begin() + cut_.axis + 1);
    kernel_.length = cut_.length;
  }

  std::optional<PreparedKernel> Build() && {
    int64_t kernels_bytes = 0;
    for (const Chain::Link* link : links_) {
      ChainKernel::Part& part = kernel_.parts.emplace_back();
      const int64_t rest = kernel_.outer.back() % cut_.length;
      for (int is_short = 0; is_short <= (rest > 0); ++is_short) {
        absl::StatusOr<PreparedKernel> prepared = PrepareLink(*link, {cut_.axis, is_short ? rest : cut_.length});
        if (!prepared.ok() || !prepared->run) return std::nullopt;
        kernels_bytes = std::max(kernels_bytes, prepared->scratch_bytes);
        part.kernels[is_short] = std::move(prepared->run);
      }
    }
    PlaceOperands(kernels_bytes);
    kernel_.slots.resize(kernel_.operands.size());
    std::iota(kernel_.slots.begin(), kernel_.slots.end(), 0);
    kernel_.no_owners.resize(kernel_.operands.size());
    const int64_t scratch_bytes = threads_ * kernel_.worker_bytes;
    return PreparedKernel{.run = std::move(kernel_), .scratch_bytes = scratch_bytes};
  }

 private:
  // The operands of a link are its inputs and then its output.
  static int SlotOf(const Chain::Link& link, size_t operand) {
    return operand < link.step->inputs.size() ? link.step->inputs[operand] : link.step->outputs[0];
  }

  // The operand's axis that runs along with one of the chain's; -1 if there is none, or it is broadcast.
  int AxisOf(const Chain::Link& link, size_t operand, int axis) const {
    const int own = operand < link.step->inputs.size() ? static_cast<int>(link.follows[axis][operand]) : axis;
    return own >= 0 && slots_[SlotOf(link, operand)].info.shape[own] > 1 ? own : -1;
  }

  TensorInfo PieceOf(const Chain::Link& link, size_t operand, Cut cut) const {
    const TensorInfo& info = slots_[SlotOf(link, operand)].info;
    TensorInfo piece = {info.dtype, info.shape};
    for (int axis = 0; axis <= cut.axis; ++axis) {
      if (const int own = AxisOf(link, operand, axis); own >= 0)
        piece.shape.Set(own, axis == cut.axis ? cut.length : 1);
    }
    return piece.shape == info.shape ? info : piece;
  }

  static int64_t BytesOf(const TensorInfo& info) { return info.shape.num_elements() * SizeOf(info.dtype); }

  // The coarsest cut whose tiles are small enough, and many enough for the threads.
  Cut ChooseCut(const Ints& outer) const {
    for (int64_t axis = 0, slabs = 1;; slabs *= outer[axis++]) {
      const Cut finest = {static_cast<int>(axis), 1};
      int64_t per_place = 1, room = kTileBytes;
      for (const Chain::Link* link : links_) {
        for (size_t operand = 0; operand <= link->step->inputs.size(); ++operand) {
          const int64_t bytes = BytesOf(PieceOf(*link, operand, finest));
          const Node& head = *link->step->members[0].node;
          if (AxisOf(*link, operand, finest.axis) >= 0 || operand == link->step->inputs.size()) {
            per_place = std::max(per_place, bytes);
          } else if (!OpOf(head)->pointwise && operand < head.inputs().size()) {
            room = std::max(room, 2 * bytes);  // each tile works through all of it, as attention does with its keys
          }
        }
      }
      const bool fits = per_place <= 2 * room && slabs * outer[axis] >= 2 * threads_;
      if (!fits && axis + 1 < outer.size()) continue;
      int64_t along = CeilDiv(outer[axis], std::max<int64_t>(1, room / per_place));
      if (slabs < 4 * threads_) along = RoundUp(along, threads_);
      return {finest.axis, CeilDiv(outer[axis], along)};
    }
  }

  absl::StatusOr<PreparedKernel> PrepareLink(const Chain::Link& link, Cut cut) const {
    const size_t count = link.step->inputs.size();
    absl::InlinedVector<TensorInfo, 4> pieces(count);
    absl::InlinedVector<const TensorInfo*, 4> inputs(count);
    for (size_t i = 0; i < count; ++i) inputs[i] = &(pieces[i] = PieceOf(link, i, cut));
    StepShapes shapes = {.outputs = {PieceOf(link, count, cut)}};
    shapes.first = shapes.outputs[0];
    return PrepareStep(*link.step, inputs, shapes, services_);
  }

  // The tensors within the chain share a worker's scratch memory, behind the part that the kernels use.
  void PlaceOperands(int64_t kernels_bytes) {
    struct Inner {
      int64_t offset = 0;
      int64_t bytes = 0;
      const Chain::Link* last_reader = nullptr;
    };
    absl::flat_hash_map<int, Inner> inner;  // by root
    for (const Chain::Link* link : links_) {
      for (const int slot : link->step->inputs) {
        if (const auto found = inner.find(slots_[slot].root); found != inner.end()) found->second.last_reader = link;
      }
      if (std::ranges::count(whole_.outputs, link->step->outputs[0]) == 0) inner[link->step->outputs[0]] = {};
    }
    ArenaLayout layout;
    layout.Allocate(kernels_bytes);
    for (size_t i = 0; i < links_.size(); ++i) {
      const Chain::Link& link = *links_[i];
      const size_t count = link.step->inputs.size();
      kernel_.parts[i].first_operand = std::ssize(kernel_.operands);
      kernel_.parts[i].num_inputs = static_cast<int>(count);
      if (const auto found = inner.find(link.step->outputs[0]); found != inner.end()) {
        found->second.bytes = BytesOf(PieceOf(link, count, cut_));
        found->second.offset = layout.Allocate(found->second.bytes);
      }
      for (size_t operand = 0; operand <= count; ++operand) {
        kernel_.cost += 20 + BytesOf(PieceOf(link, operand, cut_)) / 8;
        const auto found = inner.find(slots_[SlotOf(link, operand)].root);
        if (found == inner.end()) {
          kernel_.operands.push_back(OuterOperand(link, operand));
          continue;
        }
        Inner& tensor = found->second;
        kernel_.operands.push_back({Operand::kScratch, tensor.offset, Ints(cut_.axis + 1)});
        if (tensor.last_reader == &link) layout.Free(tensor.offset, std::exchange(tensor.bytes, 0));
      }
    }
    kernel_.worker_bytes = RoundUp(layout.size(), kAlignment);
  }

  Operand OuterOperand(const Chain::Link& link, size_t operand) const {
    const int slot = SlotOf(link, operand);
    const auto output = std::ranges::find(whole_.outputs, slots_[slot].root);
    Operand result = {Operand::kOutput, output - whole_.outputs.begin()};
    if (output == whole_.outputs.end())
      result = {Operand::kInput, std::ranges::find(whole_.inputs, slot) - whole_.inputs.begin()};
    const Ints strides = Strides(slots_[slot].info.shape);
    for (int axis = 0; axis <= cut_.axis; ++axis) {
      const int own = AxisOf(link, operand, axis);
      result.strides.push_back(own < 0 ? 0 : strides[own] * SizeOf(slots_[slot].info.dtype));
    }
    return result;
  }

  const Step& whole_;
  const std::vector<Plan::Slot>& slots_;
  Services services_;
  int threads_;
  std::vector<const Chain::Link*> links_;  // but for the views
  Cut cut_;
  ChainKernel kernel_;
};

}  // namespace

std::optional<PreparedKernel> PrepareChain(const Chain& chain, const Step& whole, const Plan& plan) {
  return ChainBuilder(chain, whole, plan).Build();
}

}  // namespace hr
