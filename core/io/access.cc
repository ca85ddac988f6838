#include "core/io/access.h"

#include <filesystem>

namespace hr {
namespace {

// Empty if the path cannot be resolved.
std::string Resolved(const std::string& path) {
  std::error_code error;
  const std::filesystem::path resolved =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error || path.find('\0') != std::string::npos ? "" : (resolved / "").string();
}

}  // namespace

FileAccess::FileAccess(const std::string& folder) : confined_(true), folder_(Resolved(folder)) {}

absl::Status FileAccess::CheckRead(const std::string& path) const {
  if (!confined_) return absl::OkStatus();
  const auto refuse = [&](const auto&... why) {
    return absl::PermissionDeniedError(
        absl::StrCat("the model is not trusted, so it may not read '", path, "', which ", why...));
  };
  if (folder_.empty() || !Resolved(path).starts_with(folder_)) return refuse("leads outside '", folder_, "'");
  // A pipe would make the reader wait for ever, and a device is a way out of the folder.
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) ? refuse("is a pipe or a device") : absl::OkStatus();
}

absl::Status FileAccess::CheckWrite(const std::string& path) const {
  if (!confined_) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat("the model is not trusted, so it may not write '", path, "'"));
}

}  // namespace hr
