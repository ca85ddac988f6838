// The place in a C++ program from which the engine was called.
#pragma once

#include <functional>
#include <string>

namespace hr {

struct FileLine {
  std::string file;  // empty if it is not known
  int line = 0;
};

// Notes the innermost frame outside libheadrace, which takes microseconds. The result finds its line, by reading the
// program's debugging information, which takes far longer. It may be called at any time, by any thread.
std::function<FileLine()> NoteCaller();

}  // namespace hr
