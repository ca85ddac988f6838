// Adds up the gradients that replicas compute for one step, and drops those that are for an earlier one.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "core/stop.h"
#include "graph/objects.h"

namespace hr::ops {

// Thread-safe.
class Accumulator : public Object {
 public:
  struct Type {
    DType dtype;
    Shape shape;  // a sparse one's may give only the leading sizes
    bool is_sparse;
    bool takes_mean;

    bool operator==(const Type&) const = default;
  };

  struct Gradient {
    Tensor values;
    Tensor indices;  // int64, with one for each row; nothing if it is dense
  };

  // The first call settles the type, and must come before any other method.
  absl::Status Declare(const Type& type);
  const Type& type() const { return type_; }

  // The gradient, which must be of the declared type and kind, is only read.
  absl::Status Add(int64_t step, const Gradient& gradient);
  // Waits for at least so many gradients, takes all that there are, and goes on to the next step. The rows of a sparse
  // result are in order, and the mean of each is over the times that it was given.
  absl::StatusOr<Gradient> Take(int32_t wanted, Stop& stop);

  void SetStep(int64_t step);
  int32_t count();

 private:
  // It holds half floats as float32.
  struct Sum {
    struct Row {
      Tensor values;
      int32_t count = 0;
    };

    int32_t count = 0;
    Shape item;                   // of a dense gradient, or of a row
    std::map<int64_t, Row> rows;  // a dense gradient is row 0
  };

  absl::StatusOr<Gradient> Finish(Sum sum) const;

  std::mutex mutex_;
  std::condition_variable changed_;
  Type type_ = {kUnknownType};
  int64_t step_ = 0;
  Sum sum_;
};

}  // namespace hr::ops
