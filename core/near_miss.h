#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace hr {

// The candidate that `name` is most likely a mistake for: a typo, or the same name under other scopes.
// Empty if none is close.
std::string_view NearMiss(std::string_view name, absl::Span<const std::string_view> candidates);

// " Did you mean 'guess'?", or nothing if the guess is empty.
std::string DidYouMean(std::string_view guess);

}  // namespace hr
