// Unions, intersections and differences of the sets that lie along the last axis of dense or sparse tensors.
#include <algorithm>
#include <compare>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/strings/str_join.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

constexpr DTypeSet kMemberTypes = kSignedIntegers | DTypeSet{kUint8, kUint16, kString};

struct Member {
  int64_t set;  // in row-major order
  int64_t number = 0;
  std::string_view text;
  const void* value;

  auto operator<=>(const Member& other) const {
    return std::tie(set, number, text) <=> std::tie(other.set, other.number, other.text);
  }
  bool operator==(const Member& other) const { return std::is_eq(*this <=> other); }
};
using Members = std::vector<Member>;

// The rank of the operand that starts at this input.
absl::StatusOr<Dim> OperandRank(const ShapeContext& c, int input, bool sparse) {
  SparseSizes sizes = {.rank = c.input(input).rank()};
  if (sparse) {
    HR_ASSIGN_OR_RETURN(sizes, CheckSparse(c, {input, input + 1, input + 2}));
  }
  HR_REQUIRE(!sizes.rank.known() || sizes.rank.size() >= 2, "sets need rank 2 or more, but have rank ", sizes.rank);
  return sizes.rank;
}

class Sets {
 public:
  Sets(const NodeContext& c, int input, bool sparse)
      : values_(sparse ? input + 1 : input),
        dense_(c.input(values_)),
        dtype_(c.input_type(values_)),
        ordered_(c.attr<bool>("validate_indices")) {
    if (sparse) sparse_.emplace(c, SparseInput{input, input + 1, input + 2});
  }

  // Without the last axis.
  Index shape(const RunContext& run) const {
    const Index whole = sparse_ ? sparse_->shape(run) : Index(dense_.sizes());
    return whole.first(whole.size() - 1);
  }

  // In order, and each once.
  absl::StatusOr<Members> Read(const RunContext& run) const {
    if (sparse_) HR_RETURN_IF_ERROR(sparse_->CheckBounds(run));
    const Index limits = shape(run);
    HR_REQUIRE(Shape(limits).num_elements() < int64_t{1} << 58, "there are too many sets");
    const int64_t count = dense_.num_elements(), size = SizeOf(dtype_);
    const Ints numbers = dtype_ == kString ? Ints(count, 0) : ReadInts(run, values_, dtype_, count);
    Members members(count);
    for (int64_t i = 0; i < count; ++i) {
      members[i] = {
          .set = sparse_ ? 0 : i / dense_[-1], .number = numbers[i], .value = run.input<char>(values_) + i * size};
      if (dtype_ == kString) members[i].text = run.input<std::string>(values_)[i];
      if (!sparse_) continue;
      const Index index = sparse_->index(run, i);
      HR_REQUIRE(!ordered_ || i == 0 || sparse_->index(run, i - 1) < index, "indices[", i,
                 "] is repeated or out of order");
      for (size_t axis = 0; axis < limits.size(); ++axis) members[i].set = members[i].set * limits[axis] + index[axis];
    }
    std::ranges::sort(members);
    members.erase(std::unique(members.begin(), members.end()), members.end());
    return members;
  }

 private:
  int values_;
  Shape dense_;
  DType dtype_;
  bool ordered_;
  std::optional<Sparse> sparse_;
};

Members Combine(std::string_view operation, const Members& a, const Members& b) {
  Members result;
  const auto out = std::back_inserter(result);
  if (operation == "union") std::ranges::set_union(a, b, out);
  if (operation == "intersection") std::ranges::set_intersection(a, b, out);
  if (operation == "a-b") std::ranges::set_difference(a, b, out);
  if (operation == "b-a") std::ranges::set_difference(b, a, out);
  return result;
}

absl::Status WriteSets(RunContext& run, const Members& members, Index shape, DType dtype) {
  Entries entries(dtype, std::ssize(shape) + 1);
  Ints index(shape.size() + 1);
  int64_t largest = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    index.back() = i > 0 && members[i].set == members[i - 1].set ? index.back() + 1 : 0;
    largest = std::max(largest, index.back() + 1);
    for (int64_t axis = std::ssize(shape) - 1, rest = members[i].set; axis >= 0; rest /= shape[axis--]) {
      index[axis] = rest % shape[axis];
    }
    entries.Add(index, members[i].value);
  }
  *std::ranges::copy(shape, run.output<int64_t>(2)).out = largest;
  return entries.Write(run, 0, 1);
}

std::string Parts(std::string_view name, bool sparse) {
  return sparse ? absl::StrCat(name, "_indices: int64, ", name, "_values: T, ", name, "_shape: int64")
                : absl::StrCat(name, ": T");
}

Op OnSets(std::string_view name, std::string_view inputs, std::string_view outputs) {
  return Op(name, absl::StrCat(inputs, " -> ", outputs)).Type("T", kMemberTypes).Optional("validate_indices", true);
}

Op Operation(std::string_view name, bool first_sparse, bool second_sparse) {
  const int second = first_sparse ? 3 : 1;
  return OnSets(name, absl::StrCat(Parts("set1", first_sparse), ", ", Parts("set2", second_sparse)),
                Parts("result", true))
      .Required<std::string>("set_operation")
      .ShapesRule([=](ShapeContext& c) -> absl::Status {
        const std::string& operation = c.attr<std::string>("set_operation");
        HR_REQUIRE(operation == "union" || operation == "intersection" || operation == "a-b" || operation == "b-a",
                   "attr 'set_operation' is '", operation, "', but must be one of union, intersection, a-b, b-a");
        HR_ASSIGN_OR_RETURN(const Dim a, OperandRank(c, 0, first_sparse));
        HR_ASSIGN_OR_RETURN(const Dim b, OperandRank(c, second, second_sparse));
        HR_REQUIRE(a.CouldBe(b), "the ranks differ: ", a, " and ", b);
        SetSparse(c, {Dim(), a.Or(b)});
        return absl::OkStatus();
      })
      .Cpu([=](PrepareContext& c) -> Kernel {
        return [a = Sets(c, 0, first_sparse), b = Sets(c, second, second_sparse), dtype = c.output_type(1),
                operation = c.attr<std::string>("set_operation")](RunContext& run) -> absl::Status {
          HR_REQUIRE(a.shape(run) == b.shape(run), "the shapes differ before their last axis: [",
                     absl::StrJoin(a.shape(run), ", "), "] and [", absl::StrJoin(b.shape(run), ", "), "]");
          HR_ASSIGN_OR_RETURN(const Members left, a.Read(run));
          HR_ASSIGN_OR_RETURN(const Members right, b.Read(run));
          return WriteSets(run, Combine(operation, left, right), a.shape(run), dtype);
        };
      });
}

const RegisteredOp kOperations[] = {
    Operation("DenseToDenseSetOperation", false, false),
    Operation("DenseToSparseSetOperation", false, true),
    Operation("SparseToSparseSetOperation", true, true),
};

const RegisteredOp kSetSize =
    OnSets("SetSize", Parts("set", true), "size: int32")
        .DecidedBy({"set_shape"})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(OperandRank(c, 0, true).status());
          HR_ASSIGN_OR_RETURN(const Shape shape, c.SpelledShape(2));
          return shape.Sub(0, -1);
        })
        .Cpu([](PrepareContext& c) -> Kernel {
          return [sets = Sets(c, 0, true), count = c.output().num_elements()](RunContext& run) -> absl::Status {
            HR_ASSIGN_OR_RETURN(const Members members, sets.Read(run));
            std::fill_n(run.output<int32_t>(), count, 0);
            for (const Member& member : members) ++run.output<int32_t>()[member.set];
            return absl::OkStatus();
          };
        });

}  // namespace
}  // namespace hr::ops
