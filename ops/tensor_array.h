// The array behind the handle of TensorFlow 1's TensorArray ops.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "graph/objects.h"

namespace hr::ops {

// Unlike a TensorList it changes in place, and each item is written once. It belongs to one run, so it has no lock.
class TensorArray : public Object {
 public:
  struct Rules {
    DType dtype = kUnknownType;
    Shape element_shape = Shape::Unknown();  // what is known of every item
    bool grows = false;
    bool clears_after_read = true;
    bool has_one_shape = false;
    bool is_gradient = false;  // writes to one item add up
  };

  TensorArray(Rules rules, int32_t size) : rules_(std::move(rules)), size_(size) {}

  DType dtype() const { return rules_.dtype; }
  const Shape& element_shape() const { return rules_.element_shape; }
  int32_t size() const { return size_; }
  // How many items are joined when no indices are given. For a gradient, those that its array was split into.
  int32_t joined_size() const { return rules_.is_gradient ? split_size_.value_or(size_) : size_; }

  // The item must own its memory.
  absl::Status Write(int64_t index, Tensor item);
  // An item that was never written is zeros, if its shape is known.
  absl::StatusOr<Tensor> Read(int64_t index);

  // Adds to what is known of every item.
  absl::Status Refine(const Shape& element_shape);
  // Announces that the items up to `count` are about to be written, and that there are no others.
  absl::Status SplitInto(int64_t count);

  // The array of gradients that `source` names, which is made on first use. Its items have the shapes of these, with
  // `leading` in front. From then on this array does not grow.
  std::shared_ptr<TensorArray> Gradient(const std::string& source, const Shape& leading);

  void Close();
  bool closed() const { return closed_; }

 private:
  struct Item {
    Tensor value;                    // nothing if it is zeros, or was cleared
    Shape shape = Shape::Unknown();  // known once it is written, and in a gradient once its array's item is
    bool read = false;
  };

  // Whether an item may have this shape.
  absl::Status Check(const Shape& shape) const;

  Rules rules_;
  int32_t size_;
  std::optional<int32_t> split_size_;
  bool closed_ = false;
  absl::flat_hash_map<int64_t, Item> items_;  // so that a size alone takes no memory
  absl::flat_hash_map<std::string, std::shared_ptr<TensorArray>> gradients_;
};

}  // namespace hr::ops
