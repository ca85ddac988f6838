// Datasets that gather elements into small datasets: by their places, or by a key.
#include <deque>
#include <map>

#include "data/dataset_op.h"

namespace hr::data {
namespace {

struct Sliding {
  int64_t span;  // from a window's first element to its last
  int64_t shift, stride;
  bool only_whole;
};

// A dataset for each component.
Item WindowOf(const std::deque<Element>& elements, int64_t stride) {
  Element window;
  for (size_t component = 0; component < elements[0].size(); ++component) {
    std::vector<Element> column;
    for (size_t i = 0; i < elements.size(); i += stride) {
      HR_REQUIRE(elements[i].size() == elements[0].size(), "the elements of a window differ in their components");
      column.push_back({elements[i][component]});
    }
    window.push_back(DatasetOf(std::move(column)).AsTensor());
  }
  return window;
}

Made Window(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(const int64_t size, given.Positive("size"));
  HR_ASSIGN_OR_RETURN(const int64_t shift, given.Positive("shift"));
  HR_ASSIGN_OR_RETURN(const int64_t stride, given.Positive("stride"));
  const Sliding how = {(Dim(size - 1) * stride + 1).size(), shift, stride, given.number("drop_remainder") != 0};
  return [how, input = given.dataset()]() -> Reader {
    return [how, stream = input.Open(), held = std::deque<Element>(), behind = int64_t{0}](Stop& stop) mutable -> Item {
      for (; behind > 0 && !held.empty(); --behind) held.pop_front();
      for (; behind > 0; --behind) HR_RETURN_IF_ERROR(stream.Next(stop).status());
      while (std::ssize(held) < how.span) {
        Item item = stream.Next(stop);
        if (IsEnd(item) && !held.empty() && !how.only_whole) break;
        HR_ASSIGN_OR_RETURN(held.emplace_back(), std::move(item));
      }
      behind = how.shift;
      return WindowOf(held, how.stride);
    };
  };
}

const RegisteredOp kWindow =
    Transformation("WindowDataset", "size: int64, shift: int64, stride: int64, drop_remainder: bool", Window);

// Sorts elements by a key. When a key has enough, a function makes a dataset of them, whose elements come next. What is
// left at the end follows in the order of the keys.
class Grouper {
 public:
  struct Functions {
    Function key, reduce, window_size;
  };

  Grouper(std::string label, Stream input, const Functions& f)
      : label_(std::move(label)),
        input_(std::move(input)),
        functions_{f.key.ForPass(), f.reduce.ForPass(), f.window_size.ForPass()} {}

  Item operator()(Stop& stop) {
    for (;;) {
      if (Item item = output_.Next(stop); !IsEnd(item)) return item;
      while (!due_) {
        const Item item = input_.Next(stop);
        if (IsEnd(item) && !groups_.empty()) {
          due_ = groups_.begin()->first;
        } else {
          HR_RETURN_IF_ERROR(item.ok() ? Sort(*item, stop) : item.status());
        }
      }
      HR_RETURN_IF_ERROR(Reduce(*due_, stop));
    }
  }

 private:
  absl::StatusOr<int64_t> Number(Item result) const {
    HR_ASSIGN_OR_RETURN(const Tensor scalar, OnlyScalar(std::move(result), kInt64, label_));
    return *scalar.data<int64_t>();
  }

  absl::Status Sort(const Element& element, Stop& stop) {
    HR_ASSIGN_OR_RETURN(const int64_t key, Number(functions_.key.Apply(element, input_, stop)));
    if (!sizes_.contains(key)) {
      const absl::StatusOr<int64_t> size = Number(functions_.window_size.Call({Tensor::Scalar(key)}, key, stop));
      if (WasStopped(size.status(), stop)) input_.PutBack(element);
      HR_RETURN_IF_ERROR(size.status());
      HR_REQUIRE(*size > 0, label_, ": the size of a window must be greater than 0, but is ", *size);
      sizes_[key] = *size;
    }
    groups_[key].push_back(element);
    if (std::ssize(groups_[key]) == sizes_[key]) due_ = key;
    return absl::OkStatus();
  }

  absl::Status Reduce(int64_t key, Stop& stop) {
    Item result = functions_.reduce.Call({Tensor::Scalar(key), DatasetOf(groups_[key]).AsTensor()}, windows_, stop);
    if (WasStopped(result.status(), stop)) return result.status();
    groups_.erase(key);
    due_.reset();
    ++windows_;
    HR_ASSIGN_OR_RETURN(const Tensor scalar, OnlyScalar(std::move(result), kVariant, label_));
    HR_ASSIGN_OR_RETURN(const Dataset dataset, Dataset::In(scalar));
    output_ = dataset.Open();
    return absl::OkStatus();
  }

  std::string label_;
  Stream input_, output_;
  Functions functions_;
  std::map<int64_t, std::vector<Element>> groups_;
  absl::flat_hash_map<int64_t, int64_t> sizes_;
  std::optional<int64_t> due_;  // the key of the group that comes next
  uint64_t windows_ = 0;
};

Made GroupByWindow(const Arguments& given) {
  Grouper::Functions f;
  HR_ASSIGN_OR_RETURN(f.key, given.function("key_func", "key_func_other_arguments"));
  HR_ASSIGN_OR_RETURN(f.reduce, given.function("reduce_func", "reduce_func_other_arguments"));
  HR_ASSIGN_OR_RETURN(f.window_size, given.function("window_size_func", "window_size_func_other_arguments"));
  return [f, input = given.dataset(), label = given.label()]() -> Reader { return Grouper(label, input.Open(), f); };
}

const RegisteredOp kGroupByWindow =
    Transformation("GroupByWindowDataset",
                   "key_func_other_arguments: Tkey_func_other_arguments..., "
                   "reduce_func_other_arguments: Treduce_func_other_arguments..., "
                   "window_size_func_other_arguments: Twindow_size_func_other_arguments...",
                   GroupByWindow)
        .With(KeepsFunction("key_func"))
        .With(KeepsFunction("reduce_func"))
        .With(KeepsFunction("window_size_func"));

}  // namespace
}  // namespace hr::data
