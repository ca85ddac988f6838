// Plugins: shared libraries that link libheadrace, and whose RegisteredOp objects add ops when they are loaded.
#pragma once

#include <string>

#include "core/status.h"

namespace hr {

// Changes whenever a plugin must be compiled again.
inline constexpr int kPluginVersion = 5;

// Registers all of the plugin's ops, or none. Loading one twice does nothing. It is never unloaded. Thread-safe.
absl::Status LoadPlugin(const std::string& path);

}  // namespace hr

// The entry point. Exactly one file of a plugin says `HR_PLUGIN();`, outside any namespace.
#define HR_PLUGIN() \
  extern "C" __attribute__((visibility("default"))) const int headrace_plugin_version = ::hr::kPluginVersion
