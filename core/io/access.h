// Which files a graph's ops may touch.
#pragma once

#include <string>

#include "core/status.h"

namespace hr {

class FileAccess {
 public:
  FileAccess() = default;  // any file
  // No file may be written, and only those in `folder` may be read. Links are followed, and must stay inside.
  explicit FileAccess(const std::string& folder);

  // These give kPermissionDenied. A file that does not exist is judged by where it would be.
  absl::Status CheckRead(const std::string& path) const;
  absl::Status CheckWrite(const std::string& path) const;

 private:
  bool confined_ = false;
  std::string folder_;  // absolute, without links, and ending in a slash
};

}  // namespace hr
