// The optimisations, each of which can be switched off. docs/architecture.md lists them.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>

#include "core/status.h"

namespace hr {

enum class Pass : uint8_t {
  kSimplify,
  kFold,
  kMerge,
  kFuse,
  kRepeat,
  kSchedule,
  kPlan,
  kTile,
  kWinograd,
  kIdioms,
  kCount
};

class Passes {
 public:
  // None, which is the plain path.
  Passes() = default;
  // `names` has commas between them.
  static absl::StatusOr<Passes> AllBut(std::string_view names);

  bool has(Pass pass) const { return chosen_[static_cast<size_t>(pass)]; }

 private:
  std::bitset<static_cast<size_t>(Pass::kCount)> chosen_;
};

}  // namespace hr
