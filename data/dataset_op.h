// Declaring an op that makes a dataset.
#pragma once

#include <string>
#include <string_view>

#include "data/function.h"
#include "graph/closures.h"
#include "graph/op_record.h"

namespace hr::data {

// What a run gave the op, by the names of its inputs. Those of a fixed type are datasets or scalars, but for lists of
// numbers, `filenames` and `optimizations`, which may be vectors.
class Arguments {
 public:
  Arguments(const Node& node, Patron patron, Element inputs);

  const Node& node() const { return node_; }
  const Patron& patron() const { return patron_; }
  // For the errors that come after the run.
  std::string label() const;

  // Empty if this version of the op lacks the input. The others then give their fallback.
  absl::Span<const Tensor> list(std::string_view name) const;
  int64_t number(std::string_view name, int64_t fallback = 0) const;
  std::string text(std::string_view name) const;
  absl::StatusOr<int64_t> Positive(std::string_view name) const;

  Dataset dataset(std::string_view name = "input_dataset", int i = 0) const;
  // The function in attr `role`, which captures the input `captures`.
  absl::StatusOr<Function> function(std::string_view role = "f", std::string_view captures = "other_arguments") const;

  // A stage of the op's dataset, for an op that is made of several.
  Dataset Stage(Dataset::Opener opener) const { return {std::move(opener), stages_}; }
  int64_t stages() const { return stages_; }

 private:
  const Node& node_;
  Patron patron_;
  Element inputs_;
  Ints sizes_;  // of the op's arguments
  int64_t stages_ = 1;
};

using Made = absl::StatusOr<Dataset::Opener>;

// It has the one output `handle`.
Op DatasetOp(std::string_view name, std::string_view inputs, std::function<Made(const Arguments&)> make);

// The same, where the inputs are `input_dataset` and then `more`. It DescribesElements.
Op Transformation(std::string_view name, std::string_view more, std::function<Made(const Arguments&)> make);

// A trait for the attrs that say what the elements are. Only iterators check them.
void DescribesElements(Op& op);

// In the place of a number, it leaves the choice to us.
inline constexpr int64_t kAutotune = -1;

// The stage of a map, with which MapAndBatchDataset starts too.
Made Mapped(const Arguments& given);

}  // namespace hr::data
