// The environment variables. docs/architecture.md lists them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "session/passes.h"

namespace hr {

inline std::string TextFromEnvironment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

inline int NumberFromEnvironment(const char* name, int fallback) {
  int number = 0;
  return absl::SimpleAtoi(TextFromEnvironment(name), &number) ? number : fallback;
}

inline absl::StatusOr<Passes> PassesFromEnvironment() {
  if (NumberFromEnvironment("HEADRACE_OPTIMIZE", 1) == 0) return Passes();
  return Passes::AllBut(TextFromEnvironment("HEADRACE_DISABLE"));
}

// Each level prints what those before it do.
enum class Debug : uint8_t { kCompilations = 1, kPlans = 2, kTimes = 3 };

inline bool Debugging(Debug level) {
  static const int chosen = NumberFromEnvironment("HEADRACE_DEBUG", 0);
  return chosen >= static_cast<int>(level);
}

inline void Log(const std::string& line) { std::fputs((line + "\n").c_str(), stderr); }

}  // namespace hr
