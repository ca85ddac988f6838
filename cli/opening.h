// What the subcommands that open a model share.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "cli/commands.h"
#include "session/open_model.h"

namespace hr::cli {

inline LoadOptions OptionsFor(const ModelArguments& model) { return {.tags = model.tags, .trusted = model.trust}; }

inline absl::Status WithoutDefaultSignature(const OpenModel& model) {
  absl::Status not_found = model.FindSignature("").status();
  if (model.signatures.empty()) return not_found;
  return absl::NotFoundError(absl::StrCat(not_found.message(), ". Choose one with --signature."));
}

// The two sides of an argument such as NAME=VALUE. `usage` is for the error.
inline absl::StatusOr<std::pair<std::string, std::string>> SplitArgument(std::string_view argument,
                                                                         std::string_view usage) {
  const size_t equals = argument.find('=');
  HR_REQUIRE(equals != argument.npos, usage, ", but got '", argument, "'");
  return std::pair(std::string(absl::StripAsciiWhitespace(argument.substr(0, equals))),
                   std::string(argument.substr(equals + 1)));
}

}  // namespace hr::cli
