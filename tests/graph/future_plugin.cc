// A plugin for a version that does not exist. Like any such, it would crash if it were loaded.
#include <cstdlib>

extern "C" const int headrace_plugin_version = 1'000'000;

[[gnu::constructor]] static void Crash() { std::abort(); }
