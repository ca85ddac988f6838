#include "core/device_name.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace hr {
namespace {

bool ParseIndex(std::string_view text, int& index) {
  return text == "*" || (absl::SimpleAtoi(text, &index) && index >= 0);
}

bool ParsePart(std::string_view part, DeviceName& name) {
  std::vector<std::string_view> words = absl::StrSplit(part, ':');
  if (words[0] == "device") {
    words.erase(words.begin());
    if (words.size() == 1) words.emplace_back("*");
  }
  if (words.size() != 2 || words[0].empty()) return false;
  if (words[0] == "replica") return ParseIndex(words[1], name.replica);
  if (words[0] == "task") return ParseIndex(words[1], name.task);
  if (words[0] == "job") {
    name.job = words[1] == "*" ? "" : words[1];
    return true;
  }
  name.type = words[0] == "*" ? "" : absl::AsciiStrToUpper(words[0]);
  return ParseIndex(words[1], name.index);
}

}  // namespace

absl::StatusOr<DeviceName> DeviceName::Parse(std::string_view text) {
  DeviceName name;
  for (const std::string_view part : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    HR_REQUIRE(ParsePart(part, name), "'", text, "' is not a device name such as '/device:CPU:0'");
  }
  return name;
}

bool DeviceName::Accepts(const DeviceName& device) const {
  return (job.empty() || job == device.job) && (replica < 0 || replica == device.replica) &&
         (task < 0 || task == device.task) && (type.empty() || type == device.type) &&
         (index < 0 || index == device.index);
}

}  // namespace hr
