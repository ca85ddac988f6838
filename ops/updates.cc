#include "ops/updates.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <optional>

#include "core/dispatch.h"
#include "core/elements.h"
#include "core/memory.h"
#include "graph/prepare.h"
#include "graph/variables.h"
#include "ops/common.h"
#include "ops/cpu/interpreter.h"
#include "ops/gpu/primitives.h"
#include "ops/indices.h"

namespace hr::ops {
namespace {

constexpr int kMostInputs = 12;

// -1 if the op has no such input.
int PlaceOf(const Node& node, std::string_view input) {
  const std::vector<ArgRecord>& args = OpOf(node)->inputs;
  const auto found = std::ranges::find(args, input, &ArgRecord::name);
  return found == args.end() ? -1 : static_cast<int>(found - args.begin());
}

int CountVariables(const Node& node) {
  return static_cast<int>(std::ranges::count_if(
      OpOf(node)->inputs, [](const ArgRecord& arg) { return arg.is_ref || arg.dtype == kResource; }));
}

// How many of the variables' axes one index picks along; negative if that is not known.
int Depth(const NodeContext& c, Indexing indexing) {
  const int indices = PlaceOf(c.node(), "indices");
  if (indices < 0 || indexing != Indexing::kCoordinates) return indices < 0 ? 0 : 1;
  constexpr int64_t kTooDeep = Shape::kMaxRank + 1;  // for any variable
  return c.input(indices).rank() > 0 ? static_cast<int>(std::min(c.input(indices)[-1], kTooDeep)) : -1;
}

// The shape of the variables, as far as their declarations and the data tell it.
absl::StatusOr<Shape> VariablesShape(const NodeContext& c, int data, Indexing indexing) {
  const int indices = PlaceOf(c.node(), "indices"), depth = Depth(c, indexing);
  Shape shape = c.input(data);
  if (indices >= 0) {
    const bool coordinates = indexing == Indexing::kCoordinates;
    HR_REQUIRE(!coordinates || c.input(indices).rank() != 0, "'indices' must not be a scalar");
    const Shape picks = coordinates ? c.input(indices).Sub(0, -1) : c.input(indices);
    const bool has_rows = shape.rank() > 0 && picks.has_rank() && depth >= 0;
    HR_REQUIRE(!has_rows || picks.CouldBe(shape.Sub(0, picks.rank())), "indices of shape ", c.input(indices),
               " do not suit updates of shape ", shape);
    shape = has_rows && indexing != Indexing::kElements ? Shape::OfRank(depth).Append(shape.Sub(picks.rank()))
                                                        : Shape::Unknown();
  }
  for (int i = 0; i < CountVariables(c.node()); ++i) {
    HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, i));
    const auto& declared = variable->attr<Shape>("shape");
    const std::optional<Shape> merged = Merge(shape, declared);
    HR_REQUIRE(merged && variable->attr<DType>("dtype") == c.input_type(data) &&
                   (indexing == Indexing::kElements || !declared.has_rank() || declared.rank() >= depth),
               "variable '", variable->name(), "' is ", variable->attr<DType>("dtype"), declared,
               ", and cannot be updated with ", indices < 0 ? "" : "the rows ", c.input_type(data), c.input(data));
    shape = merged.value_or(shape);
  }
  return shape;
}

absl::StatusOr<Shape> UpdateShape(ShapeContext& c, int data, Indexing indexing) {
  for (int i = CountVariables(c.node()); i < c.num_inputs(); ++i) {
    if (i != data && i != PlaceOf(c.node(), "indices")) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  }
  return VariablesShape(c, data, indexing);
}

// Takes the locks of several variables, in one order for all threads.
class Locks {
 public:
  explicit Locks(absl::Span<const BoundVariable> variables) {
    for (const BoundVariable& variable : variables) mutexes_.push_back(&variable->mutex);
    std::ranges::sort(mutexes_);
    mutexes_.erase(std::ranges::unique(mutexes_).begin(), mutexes_.end());
    for (std::shared_mutex* mutex : mutexes_) mutex->lock();
  }
  Locks(const Locks&) = delete;
  ~Locks() {
    for (std::shared_mutex* mutex : mutexes_) mutex->unlock();
  }

 private:
  absl::InlinedVector<std::shared_mutex*, 4> mutexes_;
};

class Update {
 public:
  absl::Status Prepare(PrepareContext& c, int data, absl::Span<const Formula> formulas, Indexing indexing) {
    data_ = data;
    dtype_ = c.input_type(data);
    num_inputs_ = c.num_inputs();
    indices_ = PlaceOf(c.node(), "indices");
    depth_ = Depth(c, indexing);
    flat_ = indexing == Indexing::kElements;
    HR_ASSIGN_OR_RETURN(shape_, VariablesShape(c, data, indexing));
    const Shape block = flat_ ? Shape() : shape_.Sub(depth_);
    HR_REQUIRE(block.known(), "a scalar can update only a variable whose rows have a declared shape");
    length_ = block.num_elements();
    one_for_all_ = c.input(data).rank() == 0;
    if (indices_ >= 0) picks_ = {c.input_type(indices_), c.input(indices_)};
    for (int i = 0; i < CountVariables(c.node()); ++i) variables_.emplace_back(c, i);

    if (QueueOf(c) != nullptr) return PrepareForGpu(c, formulas);

    std::vector<TensorInfo> infos(num_inputs_, {.dtype = dtype_, .shape = Shape()});
    std::vector<const TensorInfo*> operands(num_inputs_);
    for (int i = 0; i < num_inputs_; ++i) {
      if (i < variables_.size() || (i == data && !one_for_all_)) infos[i].shape = block;
      operands[i] = &infos[i];
    }
    for (const Formula& formula : formulas) {
      if (!formula.value || length_ == 0) continue;
      HR_ASSIGN_OR_RETURN(cpu::Interpreter interpreter,
                          cpu::Interpreter::Bind(Write(c.node(), formula), operands, block));
      stages_.emplace_back(PlaceOf(c.node(), formula.variable), std::move(interpreter));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const RunContext& run) const {
    // Half an update would be worse than a late stop.
    Stop never;
    internal::RunState state = Preparation::StateOf(run);
    state.stop = &never;
    Pointers pointers = {};
    for (int i = 0; i < num_inputs_; ++i) pointers[i] = const_cast<void*>(run.input(i));
    const Locks locks(variables_);
    for (size_t i = 0; i < variables_.size(); ++i) {
      HR_ASSIGN_OR_RETURN(pointers[i], variables_[i].Writable(i == 0 ? shape_ : variables_[0]->value.shape()));
    }
    if (RunContext locked(state); launches_) return (*launches_)(locked, pointers);
    if (indices_ >= 0) return UpdateRows(state, pointers);

    constexpr int64_t kChunk = 4096;  // elements: all the formulas find them in the cache
    std::atomic<bool> failed = false;
    RunContext(state).ParallelFor(
        CeilDiv(length_, kChunk), kChunk * std::ssize(stages_), [&](int64_t begin, int64_t end, int) {
          for (int64_t chunk = begin; chunk < end; ++chunk) {
            if (!Apply(state, pointers, chunk * kChunk, std::min(length_, (chunk + 1) * kChunk))) failed = true;
          }
        });
    return failed ? Invalid("integer division by zero") : absl::OkStatus();
  }

 private:
  using Pointers = std::array<void*, kMostInputs>;

  // Half types are computed in float. The result is the program's last instruction.
  Expr Evaluate(const Node& node, const Formula& formula, absl::FunctionRef<Expr(int)> input) const {
    const DType wide = kHalves.contains(dtype_) ? kFloat : dtype_;
    const auto element = [&](std::string_view name) { return Cast(input(PlaceOf(node, name)), wide); };
    return Cast(formula.value(element, node), dtype_);
  }

  PointwiseProgram Write(const Node& node, const Formula& formula) const {
    PointwiseProgram program;
    Evaluate(node, formula, [&](int i) { return program.Operand(i, dtype_); });
    return program;
  }

  // All the formulas make one kernel, whose buffers are the node's inputs.
  absl::Status PrepareForGpu(PrepareContext& c, absl::Span<const Formula> formulas) {
    gpu::Map map = {.sizes = {length_}, .node = &c.node(), .guarded = true};
    std::vector<std::optional<Expr>> values(num_inputs_);
    const auto element = [&](int i) { return *(values[i] = values[i] ? values[i] : map.program.Operand(i, dtype_)); };
    for (const Formula& formula : formulas) {
      const int variable = PlaceOf(c.node(), formula.variable);
      values[variable] = formula.value ? Evaluate(c.node(), formula, element) : element(data_);
      map.stores.push_back({variable, static_cast<int>(map.program.code.size()) - 1});
    }
    gpu::Launches launches(c);
    std::vector<gpu::Arg> args;
    for (int i = 0; i < num_inputs_; ++i) {
      const bool is_variable = i < variables_.size(), spans = is_variable || (i == data_ && !one_for_all_);
      using enum gpu::Map::Buffer::Place;
      map.buffers.push_back({dtype_, std::vector(indices_ >= 0 ? 2 : 1, spans),
                             indices_ < 0 || !spans ? kPlain
                             : is_variable          ? kTable
                                                    : kUpdates});
      args.push_back(is_variable ? gpu::Given(i) : gpu::In(i));
    }
    args.push_back(map.program.CanFail() ? gpu::kFault : gpu::kGuard);
    if (indices_ >= 0) {
      const Shape limits = Limits(shape_);
      const gpu::SortedRows rows = gpu::AddSortedRows(launches, indices_, CountRows(), limits, FaultKind::kIndex);
      map.sizes = {CountRows(), length_};
      map.rows = limits.num_elements();
      args.insert(args.end(), {rows.keys, rows.positions});
    }
    HR_ASSIGN_OR_RETURN(launches_, launches.Add(map, std::move(args)).Build());
    return absl::OkStatus();
  }

  Shape Limits(const Shape& shape) const { return flat_ ? Shape({shape.num_elements()}) : shape.Sub(0, depth_); }
  int64_t CountRows() const {
    return depth_ > 0 ? picks_.second.num_elements() / depth_ : picks_.second.Sub(0, -1).num_elements();
  }

  bool Apply(internal::RunState state, Pointers pointers, int64_t begin, int64_t end) const {
    static constexpr std::array<int, kMostInputs> kSlots = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    state.data = pointers.data();
    state.inputs = kSlots.data();
    for (const auto& [variable, interpreter] : stages_) {
      state.outputs = &kSlots[variable];
      if (!interpreter.Run(RunContext(state), begin, end)) return false;
    }
    return true;
  }

  absl::StatusOr<Ints> RowNumbers(const void* given) const {
    const Shape limits = Limits(variables_[0]->value.shape());
    const Ints places = ToInts(Tensor::Borrow(picks_.first, picks_.second, given));
    Ints rows(CountRows());
    HR_RETURN_IF_ERROR(CheckIndices(places.data(), std::ssize(rows), limits));
    for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = SliceNumber(places.data(), i, limits);
    return rows;
  }

  absl::Status UpdateRows(const internal::RunState& state, const Pointers& first) const {
    HR_ASSIGN_OR_RETURN(const Ints indices, RowNumbers(first[indices_]));
    const int64_t bytes = length_ * SizeOf(dtype_);
    Pointers row = first;
    for (size_t i = 0; i < indices.size(); ++i) {
      for (size_t v = 0; v < variables_.size(); ++v) row[v] = static_cast<char*>(first[v]) + indices[i] * bytes;
      if (!one_for_all_) row[data_] = static_cast<char*>(first[data_]) + i * bytes;
      if (stages_.empty()) (one_for_all_ ? FillElements : CopyElements)(dtype_, row[data_], row[0], length_);
      HR_REQUIRE(Apply(state, row, 0, length_), "integer division by zero");
    }
    return absl::OkStatus();
  }

  std::vector<BoundVariable> variables_;
  std::vector<std::pair<int, cpu::Interpreter>> stages_;  // with the variable that each writes
  std::optional<gpu::LaunchList> launches_;               // in their place, on a GPU
  DType dtype_ = kUnknownType;
  Shape shape_;
  int64_t length_ = 0;  // of a row, or of the whole
  int num_inputs_ = 0;
  int data_ = 0;
  bool one_for_all_ = false;
  int indices_ = -1;
  int depth_ = 0;
  bool flat_ = false;
  std::pair<DType, Shape> picks_;
};

}  // namespace

std::function<void(Op&)> Updates(std::string_view data, std::vector<Formula> formulas, Indexing indexing) {
  return [data, indexing, formulas = std::move(formulas)](Op& op) {
    HR_CHECK(OpRecord::Of(op).inputs.size() <= kMostInputs);
    op.Optional("use_locking", false)
        .Stateful()
        .NoGradient()
        .With(RunsOnGpuIf([](const Node& node) {
          return PlaceOf(node, "indices") < 0 ||
                 (HasDeclaredShape(node) &&
                  FindVariable(node.inputs()[0])->attr<Shape>("shape").rank() <= gpu::kMostAxes);
        }))
        .ShapeRule([data, indexing](ShapeContext& c) { return UpdateShape(c, PlaceOf(c.node(), data), indexing); })
        .Cpu([data, formulas, indexing](PrepareContext& c) -> absl::StatusOr<Kernel> {
          Update update;
          HR_RETURN_IF_ERROR(update.Prepare(c, PlaceOf(c.node(), data), formulas, indexing));
          return [update = std::move(update)](RunContext& run) { return update.Run(run); };
        });
  };
}

}  // namespace hr::ops
