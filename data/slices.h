// The rows of some tensors, in turn. They share the tensors' memory.
#pragma once

#include "data/dataset.h"

namespace hr::data {

class Slices {
 public:
  Slices() = default;  // none

  static absl::StatusOr<Slices> Of(Element whole) {
    HR_REQUIRE(!whole.empty(), "there is no tensor to slice");
    for (const Tensor& tensor : whole) {
      HR_REQUIRE(tensor.shape().rank() > 0, "a scalar cannot be sliced");
      HR_REQUIRE(tensor.shape()[0] == whole[0].shape()[0], "the tensors must have the same number of rows, but have ",
                 "shapes ", whole[0].shape(), " and ", tensor.shape());
    }
    Slices slices;
    slices.whole_ = std::move(whole);
    return slices;
  }

  bool done() const { return whole_.empty() || next_ == whole_[0].shape()[0]; }

  Item Next() {
    if (done()) return End();
    Element row;
    row.reserve(whole_.size());
    for (const Tensor& tensor : whole_) {
      Shape shape = tensor.shape().Sub(1);
      const int64_t offset = next_ * shape.num_elements();
      row.push_back(tensor.View(std::move(shape), offset));
    }
    ++next_;
    return row;
  }

 private:
  Element whole_;
  int64_t next_ = 0;
};

}  // namespace hr::data
