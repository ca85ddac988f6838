// The op that lists the files whose paths match a pattern.
#include <glob.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/io/access.h"
#include "core/io/disk.h"
#include "graph/op_record.h"
#include "graph/prepare.h"
#include "graph/resources.h"

namespace hr::data {
namespace {

absl::Status Match(const std::string& pattern, const FileAccess& access, std::vector<std::string>& paths) {
  HR_RETURN_IF_ERROR(CheckPath(pattern));
  HR_RETURN_IF_ERROR(access.CheckRead(pattern));
  glob_t found = {};
  const absl::Cleanup release = [&] { globfree(&found); };
  if (glob(pattern.c_str(), GLOB_PERIOD | GLOB_NOSORT, nullptr, &found) == GLOB_NOSPACE)
    return absl::ResourceExhaustedError(absl::StrCat("too many files match '", pattern, "'"));
  for (const std::string path : absl::MakeSpan(found.gl_pathv, found.gl_pathc)) {
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    if (((name != "." && name != "..") || path == pattern) && access.CheckRead(path).ok()) paths.push_back(path);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareMatching(PrepareContext& c) {
  return [access = Preparation::Of(c).resources->files, count = c.input(0).num_elements()](RunContext& run) {
    std::vector<std::string> paths;
    for (int64_t i = 0; i < count; ++i) HR_RETURN_IF_ERROR(Match(run.input<std::string>(0)[i], access, paths));
    std::ranges::sort(paths);
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kString, {std::ssize(paths)}));
    std::ranges::move(paths, run.output<std::string>());
    return absl::OkStatus();
  };
}

const RegisteredOp kMatching =
    Op("MatchingFiles", "pattern: string -> filenames: string")
        .Stateful()
        .With(HasNoEffect)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_REQUIRE(c.input(0).rank() <= 1, "'pattern' must be a scalar or a vector, but has shape ", c.input(0));
          return Shape::OfRank(1);
        })
        .Cpu(PrepareMatching)
        .NoGradient();

}  // namespace
}  // namespace hr::data
