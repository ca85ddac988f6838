// A thread takes a *pack* of neighbouring elements at a time. The innermost size counts packs, and a buffer that runs
// along that axis is an array of packs, so one load can bring 16 bytes.
#include "ops/cuda/map_source.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace hr::cuda {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::Substitute;
using absl::SubstituteAndAppend;
using Buffer = gpu::Map::Buffer;
using Instruction = PointwiseProgram::Instruction;

// clang-format off
std::string_view TypeName(DType dtype) {
  switch (dtype) {
    case kFloat: return "float";
    case kDouble: return "double";
    case kHalf: return "Half";
    case kBfloat16: return "Bfloat16";
    case kBool: return "bool";
    case kInt8: case kQint8: return "signed char";
    case kUint8: case kQuint8: return "unsigned char";
    case kInt16: case kQint16: return "short";
    case kUint16: case kQuint16: return "unsigned short";
    case kInt32: case kQint32: return "int";
    case kUint32: return "unsigned";
    case kInt64: return "long long";
    case kUint64: return "unsigned long long";
    default: return "";
  }
}

std::string_view FunctionName(Fn fn) {
#define HR_CASE(name) case Fn::k##name: return #name;
  switch (fn) {
    HR_GPU_UNARY_FUNCTIONS(HR_CASE)
    HR_GPU_BINARY_FUNCTIONS(HR_CASE)
    default: return "";
  }
#undef HR_CASE
}
// clang-format on

bool CanRefuse(const Instruction& instruction) {
  return instruction.fn >= Fn::kDiv && instruction.fn <= Fn::kPow && kIntegers.contains(instruction.dtype);
}

constexpr std::string_view kFrame = R"(#include "ops/gpu/scalars.h"
using namespace hr;
using namespace hr::gpu;
using Index = $0;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T at[kCount];
};

struct Parameter {
$1  const void* node;
  long long count, rows, sizes[$2];
};

extern "C" __global__ void $3(const Parameter p) {
$4  const Index count = p.count, step = Index(gridDim.x) * blockDim.x;
  for (Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += step) {
$5  }
}
)";

// The first of equal keys applies them all.
constexpr std::string_view kRowsLoop = R"(    const Index key = p.keys[c0];
    if (key >= p.rows || (c0 > 0 && p.keys[c0 - 1] == key)) continue;
    for (Index turn = c0; turn < p.sizes[0] && p.keys[turn] == key; ++turn) {
$0    }
)";

class Writer {
 public:
  explicit Writer(const gpu::Map& map)
      : map_(map), code_(map.program.code), live_(code_.size()), loaded_(map.buffers.size()) {
    FindLive();
    MergeAxes();
  }

  absl::StatusOr<MapKernel> Write() {
    HR_RETURN_IF_ERROR(CheckSupport());
    lanes_ = ChooseLanes();
    sizes_.back() /= lanes_;
    MapKernel kernel = {.threads = 1, .args = used_};
    for (const int64_t size : sizes_) kernel.threads *= size;
    kernel.words = {reinterpret_cast<uint64_t>(map_.node), static_cast<uint64_t>(kernel.threads),
                    static_cast<uint64_t>(map_.rows)};
    kernel.words.insert(kernel.words.end(), sizes_.begin(), sizes_.end());

    std::string fields;
    for (const int buffer : used_) StrAppend(&fields, "  ", PackOf(buffer), "* b", buffer, ";\n");
    const int fault = std::ssize(map_.buffers);
    if (can_fail_ || map_.guarded) {
      StrAppend(&fields, "  DeviceFault* fault;\n");
      kernel.args.push_back(fault);
    }
    if (by_rows()) {
      StrAppend(&fields, "  const long long *keys, *positions;\n");
      kernel.args.insert(kernel.args.end(), {fault + 1, fault + 2});
    }
    // With 31 bits, an index has room to step past the end.
    const bool narrow = !by_rows() && kernel.threads <= INT_MAX;
    kernel.source = Substitute(kFrame, narrow ? "unsigned" : "long long", fields, sizes_.size(), kMapEntry,
                               map_.guarded ? "  if (HasFailed(p.fault)) return;\n" : "",
                               Coordinates() + (by_rows() ? Substitute(kRowsLoop, Body()) : Body()));
    return kernel;
  }

 private:
  bool by_rows() const { return map_.rows >= 0; }
  bool Spans(int buffer, size_t axis) const { return axes_[axis] < 0 || map_.buffers[buffer].spans[axes_[axis]]; }
  bool IsPacked(int buffer) const { return Spans(buffer, axes_.size() - 1); }

  // As on the CPU, what leads to no store is not computed, and so cannot fail.
  void FindLive() {
    std::vector<bool> stored(loaded_.size());
    for (const gpu::Map::Store& store : map_.stores) live_[store.instruction] = stored[store.buffer] = true;
    for (size_t i = code_.size(); i-- > 0;) {
      if (!live_[i]) continue;
      if (code_[i].fn == Fn::kOperand) loaded_[code_[i].operand] = true;
      can_fail_ |= CanRefuse(code_[i]);
      for (const int arg : code_[i].args) {
        if (arg >= 0) live_[arg] = true;
      }
    }
    for (int buffer = 0; buffer < std::ssize(loaded_); ++buffer) {
      if (loaded_[buffer] || stored[buffer]) used_.push_back(buffer);
    }
  }

  // Neighbouring axes that no buffer tells apart become one, which saves divisions and kernels.
  void MergeAxes() {
    for (int axis = 0; axis < std::ssize(map_.sizes); ++axis) {
      if (!by_rows() && map_.sizes[axis] == 1) continue;
      const auto alike = [&](int buffer) { return IsPacked(buffer) == map_.buffers[buffer].spans[axis]; };
      if (!by_rows() && !axes_.empty() && std::ranges::all_of(used_, alike)) {
        sizes_.back() *= map_.sizes[axis];
      } else {
        axes_.push_back(axis);
        sizes_.push_back(map_.sizes[axis]);
      }
    }
    if (!axes_.empty()) return;
    axes_ = {-1};
    sizes_ = {1};
  }

  absl::Status CheckSupport() const {
    for (size_t i = 0; i < code_.size(); ++i) {
      const bool known = code_[i].fn <= Fn::kSelect || !FunctionName(code_[i].fn).empty();
      if (live_[i] && (!known || TypeName(code_[i].dtype).empty())) {
        return absl::UnimplementedError(StrCat("it has no GPU kernel for ", code_[i].dtype));
      }
    }
    return absl::OkStatus();
  }

  // An element that is refused stores nothing, so it must be alone. Long programs would run out of registers.
  int ChooseLanes() const {
    constexpr int64_t kMostValues = 128, kMostInstructions = 512;
    if (can_fail_) return 1;
    int widest = 1;
    for (const int buffer : used_) widest = std::max(widest, IsPacked(buffer) ? SizeOf(map_.buffers[buffer].dtype) : 1);
    int lanes = kDeviceAlignment / widest;
    while (lanes > 1 && (sizes_.back() % lanes != 0 || lanes * std::ssize(used_) > kMostValues ||
                         lanes * std::ranges::count(live_, true) > kMostInstructions)) {
      lanes /= 2;
    }
    return lanes;
  }

  std::string PackOf(int buffer) const {
    return StrCat("Pack<", TypeName(map_.buffers[buffer].dtype), ", ", IsPacked(buffer) ? lanes_ : 1, ">");
  }

  // c0, c1 and so on. The compiler drops those that nothing reads.
  std::string Coordinates() const {
    std::string text = "    Index c0 = i;\n";
    for (size_t axis = axes_.size() - 1; axis > 0; --axis) {
      SubstituteAndAppend(&text, "    const Index c$0 = c0 % Index(p.sizes[$0]);\n    c0 /= Index(p.sizes[$0]);\n",
                          axis);
    }
    return text;
  }

  std::string Place(int buffer) const {
    const Buffer::Place place = map_.buffers[buffer].place;
    const char* row = place == Buffer::kTable ? "key" : place == Buffer::kUpdates ? "p.positions[turn]" : "turn";
    std::string offset;
    bool whole = !by_rows();
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      whole &= Spans(buffer, axis);
      if (!Spans(buffer, axis)) continue;
      const std::string own = by_rows() && axis == 0 ? row : StrCat("c", axis);
      offset = offset.empty() ? own : Substitute("($0) * Index(p.sizes[$1]) + $2", offset, axis, own);
    }
    return Substitute("p.b$0[$1]", buffer, whole ? "i" : offset.empty() ? "0" : offset);
  }

  std::string Expression(const Instruction& instruction) const {
    const auto [x, y, z] = instruction.args;
    const std::string_view type = TypeName(instruction.dtype);
    switch (instruction.fn) {
      case Fn::kOperand:
        return Substitute("in$0.at[$1]", instruction.operand, IsPacked(instruction.operand) ? "lane" : "0");
      case Fn::kNumber:  // by its bits, since no literal gives NaN or infinity
        return Substitute("Convert<$0>(BitCast<double>($1ULL))", type, std::bit_cast<uint64_t>(instruction.number));
      case Fn::kCast:
        return Substitute("Convert<$0>(v$1)", type, x);
      case Fn::kSelect:
        return Substitute("v$0 ? v$1 : v$2", x, y, z);
      default:
        return StrCat("scalar::", FunctionName(instruction.fn), "(v", x, y >= 0 ? StrCat(", v", y) : "", ")");
    }
  }

  // For one pack: the loads, the program for each of its lanes, and the stores.
  std::string Body() const {
    std::string before, each, after;
    for (const int buffer : used_) {
      if (loaded_[buffer])
        SubstituteAndAppend(&before, "    const $0 in$1 = $2;\n", PackOf(buffer), buffer, Place(buffer));
    }
    if (can_fail_) {
      StrAppend(&before, "    bool refused = false;\n");
      StrAppend(&after, "    if (refused) continue;\n");
    }
    for (size_t i = 0; i < code_.size(); ++i) {
      if (!live_[i]) continue;
      const bool power = code_[i].fn == Fn::kPow;
      if (CanRefuse(code_[i])) {
        SubstituteAndAppend(&each,
                            "      if (!refused && scalar::IsRefused(v$0, $1)) {\n"
                            "        refused = true;\n"
                            "        if (p.fault != nullptr) Report(p.fault, {p.node, FaultKind::$2});\n"
                            "      }\n",
                            code_[i].args[1], power, power ? "kPower" : "kDivision");
      }
      SubstituteAndAppend(&each, "      const $0 v$1 = $2;\n", TypeName(code_[i].dtype), i, Expression(code_[i]));
    }
    for (int i = 0; const gpu::Map::Store& store : map_.stores) {
      SubstituteAndAppend(&before, "    $0 out$1;\n", PackOf(store.buffer), i);
      SubstituteAndAppend(&each, "      out$0.at[lane] = v$1;\n", i, store.instruction);
      SubstituteAndAppend(&after, "    $0 = out$1;\n", Place(store.buffer), i++);
    }
    return Substitute("$0#pragma unroll\n    for (int lane = 0; lane < $1; ++lane) {\n$2    }\n$3", before, lanes_,
                      each, after);
  }

  const gpu::Map& map_;
  const std::vector<Instruction>& code_;
  std::vector<bool> live_;    // by instruction
  std::vector<bool> loaded_;  // by buffer
  std::vector<int> used_;     // the buffers that are loaded or stored
  bool can_fail_ = false;
  std::vector<int> axes_;  // for each of `sizes_`: an axis of the map that it stands for, or -1 if all have size 1
  Ints sizes_;
  int lanes_ = 1;  // elements in a pack
};

}  // namespace

absl::InlinedVector<uint64_t, 32> MapKernel::Parameter(absl::Span<void* const> given) const {
  absl::InlinedVector<uint64_t, 32> parameter;
  for (const int arg : args) parameter.push_back(reinterpret_cast<uint64_t>(given[arg]));
  parameter.insert(parameter.end(), words.begin(), words.end());
  return parameter;
}

absl::StatusOr<MapKernel> WriteMap(const gpu::Map& map) { return Writer(map).Write(); }

}  // namespace hr::cuda
