// headrace compat
#pragma once

#include <string>
#include <vector>

namespace hr::cli {

// Lists the TensorFlow names in these Python files and folders that Headrace lacks. It replaces the process, and
// returns an exit status only if it cannot.
int SurveyNames(const std::vector<std::string>& paths);

}  // namespace hr::cli
