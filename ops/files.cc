#include "ops/files.h"

#include "core/io/disk.h"
#include "core/io/file.h"
#include "graph/prepare.h"
#include "ops/common.h"

namespace hr::ops {

absl::StatusOr<std::string> ReadAllowedFile(const FileAccess& access, const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  HR_RETURN_IF_ERROR(access.CheckRead(path));
  return ReadFile(path);
}

namespace {

const RegisteredOp kReadFile =
    Op("ReadFile", "filename: string -> contents: string")
        .Stateful()
        .With(HasNoEffect)
        .ShapeRule([](ShapeContext& c) { return c.WithRank(0, 0); })
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [access = Preparation::Of(c).resources->files](RunContext& run) -> absl::Status {
            HR_ASSIGN_OR_RETURN(*run.output<std::string>(), ReadAllowedFile(access, *run.input<std::string>(0)));
            return absl::OkStatus();
          };
        });

const RegisteredOp kWriteFile = Op("WriteFile", "filename: string, contents: string ->")
                                    .Stateful()
                                    .ShapesRule([](ShapeContext& c) {
                                      HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
                                      return c.RequireRank(1, 0);
                                    })
                                    .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
                                      return [access = Preparation::Of(c).resources->files](RunContext& run) {
                                        const std::string& path = *run.input<std::string>(0);
                                        HR_RETURN_IF_ERROR(CheckPath(path));
                                        HR_RETURN_IF_ERROR(access.CheckWrite(path));
                                        HR_RETURN_IF_ERROR(MakeFolders(Disk::Real(), FolderOf(path)));
                                        return WriteFile(path, *run.input<std::string>(1));
                                      };
                                    });

}  // namespace
}  // namespace hr::ops
