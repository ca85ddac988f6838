// Weights in the layout that a kernel wants, kept for as long as they do not change.
#pragma once

#include <string>

#include "graph/editions.h"
#include "graph/held.h"

namespace hr::cpu {

class KeptLayout {
 public:
  // Gives the layout of these elements.
  using Make = absl::FunctionRef<absl::StatusOr<Tensor>(const void* elements)>;

  // `name` tells this layout of the step's input from all others. A small constant's is made now. A large one is
  // treated as a variable is, so a model that answers only once spends neither the time nor the memory.
  absl::Status Prepare(PrepareContext& c, int input, std::string name, Make make) {
    constexpr int64_t kLarge = 256 << 10;
    input_ = input;
    name_ = std::move(name);
    const Tensor* value = c.value(input);
    ConstantCache* constants = Preparation::Of(c).constants;
    if (value == nullptr || constants == nullptr) return absl::OkStatus();
    if (value->num_bytes() < kLarge) {
      HR_ASSIGN_OR_RETURN(ready_, constants->Layout(*value, name_, [&] { return make(value->raw()); }));
      return absl::OkStatus();
    }
    HR_ASSIGN_OR_RETURN(
        edition_, constants->Layout(*value, absl::StrCat(value->num_bytes()), [&] { return MakeEdition(*value); }));
    ready_ = FindIn(edition_, make);
    return absl::OkStatus();
  }

  // Null unless the layout is there for every run.
  const void* ready() const { return ready_.raw(); }

  // Null if the kernel must do without. A layout that was not ready is put in `holder`.
  const void* Find(const RunContext& run, Tensor& holder, Make make) const {
    if (ready_ || input_ < 0) return ready();
    if (edition_) return (holder = FindIn(edition_, make)).raw();
    const Tensor& owner = Owner(run, input_);
    return owner.raw() == run.input(input_) ? (holder = FindIn(owner, make)).raw() : nullptr;
  }

 private:
  Tensor FindIn(const Tensor& edition, Make make) const {
    return FindLayout(edition, name_, [&] { return make(edition.raw()).value_or(Tensor()); });
  }

  Tensor ready_;
  Tensor edition_;  // of a large constant
  int input_ = -1;
  std::string name_;
};

}  // namespace hr::cpu
