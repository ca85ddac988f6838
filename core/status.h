// Errors. Whatever a user can cause is an absl::Status; HR_CHECK is for bugs in the calling code.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace hr {

// An invalid-argument error whose message is the concatenated parts.
template <class... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// `status` with "`context`: " before its message. OK stays OK.
absl::Status Annotate(const absl::Status& status, std::string_view context);

// `status` with an indented line after its message. OK stays OK, and an empty line is left out.
absl::Status AddLine(const absl::Status& status, std::string_view line);

namespace internal {
// `status` with another message.
absl::Status Reworded(const absl::Status& status, std::string_view message);
[[noreturn]] void CheckFailed(const char* file, int line, std::string_view what);
}  // namespace internal
}  // namespace hr

#define HR_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::hr::internal::CheckFailed(__FILE__, __LINE__, #condition))

// Returns Invalid(...) unless the condition holds.
#define HR_REQUIRE(condition, ...)                       \
  do {                                                   \
    if (!(condition)) return ::hr::Invalid(__VA_ARGS__); \
  } while (false)

#define HR_RETURN_IF_ERROR(...)                                                    \
  do {                                                                             \
    if (absl::Status hr_status = (__VA_ARGS__); !hr_status.ok()) return hr_status; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): the target may be a declaration.
#define HR_ASSIGN_OR_RETURN(target, ...) HR_INTERNAL_ASSIGN(HR_INTERNAL_JOIN(hr_result_, __LINE__), target, __VA_ARGS__)
#define HR_INTERNAL_ASSIGN(result, target, ...)        \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define HR_INTERNAL_JOIN(a, b) HR_INTERNAL_JOIN_EXPANDED(a, b)
#define HR_INTERNAL_JOIN_EXPANDED(a, b) a##b
