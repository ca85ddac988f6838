// The server's log, on stderr.
#pragma once

#include <cstdio>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace hr::serving {

// Whatever the parts hold, they make one line without control characters.
template <class... Parts>
void Log(const Parts&... parts) {
  const std::string text = absl::StrReplaceAll(absl::Utf8SafeCHexEscape(absl::StrCat(parts...)), {{"\\'", "'"}});
  std::fputs(absl::StrCat("headrace: ", text, "\n").c_str(), stderr);
}

}  // namespace hr::serving
