// The ops of a Saver.
#include <unistd.h>

#include "core/io/checkpoint.h"
#include "graph/any_type.h"
#include "graph/held.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

constexpr int kNames = 1;
constexpr int kSlices = 2;
constexpr int kFirstTensor = 3;

const std::string& Text(const RunContext& run, int input, int64_t place = 0) {
  return run.input<std::string>(input)[place];
}

const FileAccess& FilesOf(PrepareContext& c) { return Preparation::Of(c).resources->files; }

absl::Status CheckNaming(const ShapeContext& c, int tensors) {
  HR_REQUIRE(Dim(c.input(0).num_elements()).CouldBe(1), "the prefix must be one string, but has shape ", c.input(0));
  for (const int input : {kNames, kSlices}) {
    HR_REQUIRE(c.input(input).CouldBe({tensors}), input == kNames ? "tensor_names" : "shape_and_slices", " has shape ",
               c.input(input), ", but there are ", tensors, " tensors");
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareSave(PrepareContext& c) {
  std::vector<std::pair<DType, Shape>> types;
  for (int i = kFirstTensor; i < c.num_inputs(); ++i) types.emplace_back(c.input_type(i), c.input(i));
  return [types = std::move(types), files = FilesOf(c)](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(files.CheckWrite(Text(run, 0)));
    std::vector<SavedTensor> tensors;
    tensors.reserve(types.size());
    for (int i = 0; i < types.size(); ++i) {
      HR_ASSIGN_OR_RETURN(auto slice, TensorSlice::Parse(Text(run, kSlices, i)));
      const auto& [dtype, shape] = types[i];
      tensors.push_back(
          {Text(run, kNames, i), Tensor::Borrow(dtype, shape, run.input(kFirstTensor + i)), std::move(slice)});
    }
    return WriteCheckpoint(Text(run, 0), tensors);
  };
}

const RegisteredOp kSave =
    Op("SaveV2", "prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes... ->")
        .With(TakesQuantized)
        .Stateful()
        .ShapesRule([](ShapeContext& c) { return CheckNaming(c, c.num_inputs() - kFirstTensor); })
        .Cpu(PrepareSave);

// Only a slice's shape is known before the file is read.
absl::Status RestoredShapes(ShapeContext& c) {
  HR_RETURN_IF_ERROR(CheckNaming(c, c.num_outputs()));
  const Tensor* specs = c.value(kSlices);
  for (int i = 0; i < c.num_outputs(); ++i) {
    HR_ASSIGN_OR_RETURN(const auto slice, TensorSlice::Parse(specs != nullptr ? specs->data<std::string>()[i] : ""));
    c.set_output(i, slice ? slice->shape() : Shape::Unknown());
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareRestore(PrepareContext& c) {
  return [dtypes = c.attr<std::vector<DType>>("dtypes"), files = FilesOf(c)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(Text(run, 0), files));
    for (int i = 0; i < dtypes.size() && !run.Stopped(); ++i) {
      const std::string& name = Text(run, kNames, i);
      HR_ASSIGN_OR_RETURN(const auto slice, TensorSlice::Parse(Text(run, kSlices, i)));
      HR_RETURN_IF_ERROR(reader.Find(name, dtypes[i], Shape::Unknown()).status());
      HR_ASSIGN_OR_RETURN(Tensor tensor, reader.Read(name, slice));
      SetOutput(run, i, std::move(tensor));
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kRestore =
    Op("RestoreV2", "prefix: string, tensor_names: string, shape_and_slices: string -> tensors: dtypes...")
        .With(TakesQuantized)
        .Stateful()
        .With(HoldsOutputs)  // so that a variable can adopt what was read
        .DecidedBy({"shape_and_slices"})
        .ShapesRule(RestoredShapes)
        .Cpu(PrepareRestore)
        .NoGradient();

absl::StatusOr<Kernel> PrepareMerge(PrepareContext& c) {
  return [count = c.input(0).num_elements(), delete_folders = c.attr<bool>("delete_old_dirs"),
          allow_missing = c.attr<bool>("allow_missing_files"), files = FilesOf(c)](RunContext& run) -> absl::Status {
    const std::string& prefix = Text(run, 1);
    HR_RETURN_IF_ERROR(files.CheckWrite(prefix));
    std::vector<std::string> parts(run.input<std::string>(0), run.input<std::string>(0) + count);
    if (allow_missing) std::erase_if(parts, [](const auto& part) { return access(IndexPath(part).c_str(), F_OK); });
    HR_REQUIRE(!parts.empty(), "there are no checkpoints to merge into '", prefix, "'");
    HR_RETURN_IF_ERROR(MergeCheckpoints(parts, prefix));
    for (const std::string& part : parts) {
      if (delete_folders) rmdir(FolderOf(part).c_str());  // only if it is empty
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Shape> OfScalars(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  return Shape();
}

const RegisteredOp kMerge = Op("MergeV2Checkpoints", "checkpoint_prefixes: string, destination_prefix: string ->")
                                .Optional("delete_old_dirs", true)
                                .Optional("allow_missing_files", false)
                                .Stateful()
                                .ShapesRule([](ShapeContext& c) {
                                  HR_RETURN_IF_ERROR(c.RequireRank(0, 1));
                                  return c.RequireRank(1, 0);
                                })
                                .Cpu(PrepareMerge);

const RegisteredOp kShardedFilename =
    Op("ShardedFilename", "basename: string, shard: int32, num_shards: int32 -> filename: string")
        .ShapeRule(OfScalars)
        .Cpu([](PrepareContext&) -> absl::StatusOr<Kernel> {
          return [](RunContext& run) {
            const auto number = [&](int input) { return absl::Dec(*run.input<int32_t>(input), absl::kZeroPad5); };
            *run.output<std::string>() = absl::StrCat(Text(run, 0), "-", number(1), "-of-", number(2));
            return absl::OkStatus();
          };
        });

}  // namespace
}  // namespace hr::ops
