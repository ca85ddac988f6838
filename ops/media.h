// What the ops on images, boxes and sounds have in common.
#pragma once

#include "ops/common.h"

namespace hr::ops {

// For the lowering of a *Grad op: `dy`, checked to have the very shape of `result`, whose values are not needed.
inline Value ShapedLike(Value dy, Value result) { return Build("AddN", {dy, ZerosLike(result)}); }

// An output whose shape depends on the data with some attrs, and is settled by the shape rule with others.
class FlexibleOutput {
 public:
  FlexibleOutput(const NodeContext& c, int index)
      : index_(index), dtype_(c.output_type(index)), settled_(c.output(index).known()) {}

  // Gives it its memory, unless it has that already.
  absl::Status Allocate(RunContext& run, const Shape& shape) const {
    return settled_ ? absl::OkStatus() : run.AllocateOutput(index_, dtype_, shape);
  }

 private:
  int index_;
  DType dtype_;
  bool settled_;
};

}  // namespace hr::ops
