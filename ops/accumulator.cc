#include "ops/accumulator.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "core/await.h"
#include "core/dispatch.h"
#include "core/elements.h"

namespace hr::ops {
namespace {

DType Wide(DType dtype) { return kHalves.contains(dtype) ? kFloat : dtype; }

void AddTo(const Tensor& sum, const Tensor& term) {
  Dispatch<FloatTypes>(sum.dtype(), [&]<class T>() {
    std::ranges::transform(sum.values<T>(), term.values<T>(), sum.data<T>(), std::plus());
  });
}

void Divide(const Tensor& sum, int32_t divisor) {
  Dispatch<FloatTypes>(sum.dtype(), [&]<class T>() {
    for (T& value : sum.values<T>()) value /= static_cast<T>(divisor);
  });
}

absl::StatusOr<Tensor> As(DType dtype, const Tensor& tensor) {
  return tensor.dtype() == dtype ? tensor : Convert(tensor, dtype);
}

absl::Status CheckRows(const Shape& declared, const Accumulator::Gradient& gradient) {
  const Shape& shape = gradient.values.shape();
  if (declared.rank() <= 0) return absl::OkStatus();
  HR_REQUIRE(declared.Sub(1).CouldBe(shape.Sub(1, declared.rank())), "the accumulator has shape ", declared,
             ", which the rows ", shape, " do not fit");
  for (const int64_t index : gradient.indices.values<int64_t>()) {
    HR_REQUIRE(declared[0] < 0 || index < declared[0], "index ", index, " is beyond the accumulator's shape ",
               declared);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Accumulator::Declare(const Type& type) {
  const std::lock_guard lock(mutex_);
  if (type_.dtype == kUnknownType) type_ = type;
  HR_REQUIRE(type_ == type, "the accumulator of that name is for the ", type_.takes_mean ? "mean" : "sum", " of ",
             type_.dtype, type_.shape);
  return absl::OkStatus();
}

absl::Status Accumulator::Add(int64_t step, const Gradient& gradient) {
  const Shape item = type_.is_sparse ? gradient.values.shape().Sub(1) : gradient.values.shape();
  HR_ASSIGN_OR_RETURN(const Tensor values, As(Wide(type_.dtype), gradient.values));
  const Tensor indices = type_.is_sparse ? gradient.indices : Tensor::Scalar<int64_t>(0);
  const std::lock_guard lock(mutex_);
  if (step < step_) return absl::OkStatus();
  if (type_.is_sparse) HR_RETURN_IF_ERROR(CheckRows(type_.shape, gradient));
  HR_REQUIRE(type_.is_sparse || type_.shape.CouldBe(item), "the accumulator has shape ", type_.shape,
             ", but the gradient ", item);
  HR_REQUIRE(sum_.count == 0 || item == sum_.item, "the gradient has ", type_.is_sparse ? "rows of " : "", "shape ",
             item, ", but those before it ", sum_.item);
  for (int64_t offset = 0; const int64_t index : indices.values<int64_t>()) {
    const Tensor term = values.View(item, std::exchange(offset, offset + item.num_elements()));
    if (const auto found = sum_.rows.find(index); found != sum_.rows.end()) {
      AddTo(found->second.values, term);
      ++found->second.count;
    } else {
      HR_ASSIGN_OR_RETURN(Tensor copy, term.Clone());
      sum_.rows[index] = {std::move(copy), 1};
    }
  }
  sum_.item = item;
  ++sum_.count;
  changed_.notify_all();
  return absl::OkStatus();
}

absl::StatusOr<Accumulator::Gradient> Accumulator::Take(int32_t wanted, Stop& stop) {
  HR_REQUIRE(wanted > 0, "input 'num_required' must be positive, but is ", wanted);
  std::unique_lock lock(mutex_);
  HR_RETURN_IF_ERROR(Await(changed_, lock, stop, [&] { return sum_.count >= wanted; }));
  if (step_ < std::numeric_limits<int64_t>::max()) ++step_;
  Sum sum = std::exchange(sum_, {});
  lock.unlock();
  return Finish(std::move(sum));
}

absl::StatusOr<Accumulator::Gradient> Accumulator::Finish(Sum sum) const {
  for (const auto& [index, row] : sum.rows) {
    if (type_.takes_mean && row.count > 1) Divide(row.values, row.count);
  }
  Gradient result;
  if (!type_.is_sparse) {
    HR_ASSIGN_OR_RETURN(result.values, As(type_.dtype, sum.rows[0].values));
    return result;
  }
  const int64_t count = std::ssize(sum.rows), width = sum.item.num_elements();
  HR_ASSIGN_OR_RETURN(result.indices, Tensor::Allocate(kInt64, {count}));
  HR_ASSIGN_OR_RETURN(const Tensor all, Tensor::Allocate(Wide(type_.dtype), Shape(sum.item).Insert(0, count)));
  for (int64_t place = 0; const auto& [index, row] : sum.rows) {
    result.indices.data<int64_t>()[place] = index;
    CopyElements(all.dtype(), row.values.raw(), all.View(sum.item, place++ * width).raw(), width);
  }
  HR_ASSIGN_OR_RETURN(result.values, As(type_.dtype, all));
  return result;
}

void Accumulator::SetStep(int64_t step) {
  const std::lock_guard lock(mutex_);
  step_ = step;
}

int32_t Accumulator::count() {
  const std::lock_guard lock(mutex_);
  return sum_.count;
}

}  // namespace hr::ops
