#include <array>
#include <cmath>
#include <numeric>

#include "ops/cuda/map_compiler.h"
#include "ops/cuda/map_source.h"
#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Buffer = gpu::Map::Buffer;

// Each method returns the number of the instruction that it adds.
struct TestMap : gpu::Map {
  explicit TestMap(Ints shape) { sizes = std::move(shape); }

  int Push(const PointwiseProgram::Instruction& instruction) {
    program.code.push_back(instruction);
    return std::ssize(program.code) - 1;
  }
  int Load(DType dtype, std::vector<bool> spans = {}, Buffer::Place place = Buffer::kPlain) {
    spans.resize(sizes.size(), true);
    buffers.push_back({dtype, spans, place});
    return Push({.fn = Fn::kOperand, .dtype = dtype, .operand = static_cast<int>(buffers.size()) - 1});
  }
  int Number(DType dtype, double number) { return Push({.fn = Fn::kNumber, .dtype = dtype, .number = number}); }
  int Call(Fn fn, int x, int y = -1) {
    return Push({fn, fn >= Fn::kEqual ? kBool : program.code[x].dtype, {x, y, -1}});
  }
  int Cast(int x, DType dtype) { return Push({Fn::kCast, dtype, {x, -1, -1}}); }
  int Select(int condition, int x, int y) { return Push({Fn::kSelect, program.code[x].dtype, {condition, x, y}}); }
  // In a new buffer.
  int Save(int instruction) {
    buffers.push_back({program.code[instruction].dtype, std::vector(sizes.size(), true)});
    stores.push_back({static_cast<int>(buffers.size()) - 1, instruction});
    return instruction;
  }

  void Run(Pointers args) const { RunOnHost(static_cast<const gpu::Map&>(*this), args); }
  std::string Source() const { return WriteMap(*this).value().source; }
};

template <class T>
std::vector<T> Counting(int64_t size, T first) {
  std::vector<T> values(size);
  std::iota(values.begin(), values.end(), first);
  return values;
}

bool IsDefined(Fn fn, DType dtype) {
  const bool bitwise = fn == Fn::kNot || (fn >= Fn::kAnd && fn <= Fn::kXor);
  if (kHalves.contains(dtype) || fn == Fn::kImag || fn == Fn::kConj || fn == Fn::kComplex) return false;
  if (dtype == kBool || fn >= Fn::kEqual) return bitwise || fn >= Fn::kEqual;
  if (kFloats.contains(dtype)) return !bitwise && fn < Fn::kAnd;
  return fn <= Fn::kSign || fn == Fn::kRint || bitwise || (fn >= Fn::kAdd && fn != Fn::kAtan2);
}

constexpr std::array kTypes = {kFloat, kDouble, kHalf,  kBfloat16, kBool,   kInt8,  kInt16,
                               kInt32, kInt64,  kUint8, kUint16,   kUint32, kUint64};

TEST(Map, EveryFunctionCompilesForEveryType) {
  for (const DType dtype : kTypes) {
    TestMap map({64});
    const int x = map.Load(dtype), y = map.Load(dtype);
    for (int i = static_cast<int>(Fn::kNeg); i <= static_cast<int>(Fn::kLessEqual); ++i) {
      const auto fn = static_cast<Fn>(i);
      if (IsDefined(fn, dtype)) map.Save(map.Call(fn, x, fn >= Fn::kAdd ? y : -1));
    }
    for (const DType other : kTypes) map.Save(map.Cast(x, other));
    map.Save(map.Select(map.Load(kBool), x, map.Number(dtype, NAN)));
    for (const char* architecture : {"sm_80", "sm_90"}) {
      const absl::StatusOr<std::string> image = CompileSource(map.Source(), architecture);
      ASSERT_EQ(image.status(), absl::OkStatus()) << dtype;
      EXPECT_THAT(*image, testing::StartsWith("\177ELF"));
    }
  }
}

TEST(Map, BroadcastsAlongAnyAxes) {
  for (const int64_t width : {1, 5, 6, 8}) {
    TestMap map({2, 1, 3, width});
    const int whole = map.Load(kFloat), row = map.Load(kFloat, {false, false, false});
    const int column = map.Load(kFloat, {false, true, true, false}), gappy = map.Load(kFloat, {true, false, false});
    const int scalar = map.Load(kFloat, {false, false, false, false});
    map.Save(map.Call(Fn::kSub, map.Call(Fn::kMul, map.Call(Fn::kAdd, whole, row), column),
                      map.Call(Fn::kDiv, gappy, scalar)));
    auto a = Counting(6 * width, 1.0F), b = Counting(width, 100.0F), c = Counting(3, 2.0F),
         d = Counting(2 * width, 7.0F);
    std::vector<float> e = {4}, found(a.size()), wanted(a.size());
    map.Run({a.data(), b.data(), c.data(), d.data(), e.data(), found.data(), nullptr});
    for (size_t i = 0; i < a.size(); ++i) {
      wanted[i] = (a[i] + b[i % width]) * c[i / width % 3] - d[i / width / 3 * width + i % width] / 4;
    }
    EXPECT_EQ(found, wanted) << width;
  }
}

TEST(Map, LoadsComeBeforeStores) {
  TestMap map({1, 1});
  const int x = map.Load(kInt64), y = map.Load(kInt64, {false, false});
  map.Call(Fn::kDiv, map.Load(kInt64), map.Number(kInt64, 0));  // which nothing needs
  map.Save(y);
  map.Save(x);
  std::vector<int64_t> a = {1}, b = {2};
  map.Run({a.data(), b.data(), nullptr, a.data(), b.data(), nullptr});
  EXPECT_EQ(a[0], 2);
  EXPECT_EQ(b[0], 1);
}

TEST(Map, ConvertsTypesAndNumbers) {
  TestMap map({4});
  const int x = map.Cast(map.Load(kHalf), kFloat);
  const int small = map.Save(map.Call(Fn::kLess, x, map.Number(kFloat, 1.5)));
  map.Save(map.Select(small, map.Number(kDouble, -INFINITY), map.Number(kDouble, 0.1)));
  map.Save(map.Cast(x, kInt8));
  map.Save(map.Select(small, map.Cast(x, kBfloat16), map.Number(kBfloat16, NAN)));
  std::vector<uint16_t> halves = {0x3C00, 0x4000, 0xC200, 0x4580}, brains(4);  // 1, 2, -3, 5.5
  std::vector<uint8_t> flags(4);
  std::vector<double> doubles(4);
  std::vector<int8_t> bytes(4);
  map.Run({halves.data(), flags.data(), doubles.data(), bytes.data(), brains.data(), nullptr});
  EXPECT_THAT(flags, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(doubles, ElementsAre(-INFINITY, 0.1, -INFINITY, 0.1));
  EXPECT_THAT(bytes, ElementsAre(1, 2, -3, 5));
  EXPECT_THAT(brains, ElementsAre(0x3F80, 0x7FC0, 0xC040, 0x7FC0));
}

TEST(Map, ARefusedElementIsReportedAndNotStored) {
  for (const Fn fn : {Fn::kFloorDiv, Fn::kPow}) {
    TestMap map({4});
    map.node = &map;
    const int x = map.Load(kInt32);
    map.Save(map.Call(fn, x, map.Load(kInt32)));
    std::vector<int32_t> a = {7, 7, 7, 7}, b = {2, 0, -2, 1}, found(4, 99);
    alignas(kFaultSpan) DeviceFault fault;
    map.Run({a.data(), b.data(), found.data(), reinterpret_cast<char*>(&fault) + 2 * kMarkStep});
    EXPECT_EQ(fault.mark, 2);
    EXPECT_EQ(found, fn == Fn::kPow ? std::vector({49, 1, 99, 7}) : std::vector({3, 99, -4, 7}));
    EXPECT_EQ(fault.node, reinterpret_cast<uintptr_t>(&map));
    EXPECT_EQ(fault.kind, fn == Fn::kPow ? FaultKind::kPower : FaultKind::kDivision);
  }
}

TEST(Map, EqualKeysApplyInTurnUnlessThereIsAFault) {
  TestMap map({5, 4});
  map.rows = 3;
  map.guarded = true;
  const int table = map.Load(kFloat, {}, Buffer::kTable), updates = map.Load(kFloat, {}, Buffer::kUpdates);
  const int rate = map.Load(kFloat, {false, false}), by_row = map.Load(kFloat, {true, false}, Buffer::kUpdates);
  map.stores = {{0, map.Call(Fn::kAdd, map.Call(Fn::kMul, table, rate), map.Call(Fn::kMul, updates, by_row))}};
  std::vector<float> values(12, 1), changes = Counting(20, 0.0F), ten = {10}, signs = {1, 1, -1, 1, 1};
  std::vector<int64_t> keys = {0, 2, 2, 2, 3}, positions = {2, 0, 1, 4, 3};
  alignas(kFaultSpan) DeviceFault fault;
  const auto run = [&] {
    map.Run({values.data(), changes.data(), ten.data(), signs.data(), &fault, keys.data(), positions.data()});
    return values;
  };
  const std::vector<float> wanted = {2, 1, 0, -1, 1, 1, 1, 1, 1056, 1167, 1278, 1389};
  EXPECT_EQ(run(), wanted);
  fault.node = 1;
  EXPECT_EQ(run(), wanted);
}

TEST(Map, TakesAHundredBuffers) {
  TestMap map({8});
  int sum = map.Load(kFloat);
  for (int i = 1; i < 100; ++i) sum = map.Call(Fn::kAdd, sum, map.Load(kFloat));
  map.Save(sum);
  std::vector<float> x = Counting(8, 0.0F), found(8);
  std::vector<void*> args(100, x.data());
  args.insert(args.end(), {found.data(), nullptr});
  map.Run(args);
  EXPECT_THAT(found, ElementsAre(0, 100, 200, 300, 400, 500, 600, 700));
}

std::string BiasSource(const Ints& sizes) {
  TestMap map(sizes);
  const int x = map.Load(kFloat);
  map.Save(map.Call(Fn::kAdd, x, map.Load(kFloat, std::vector(sizes.size() - 1, false))));
  return map.Source();
}

TEST(Map, OtherShapesShareTheKernel) {
  EXPECT_EQ(BiasSource({3, 8}), BiasSource({64, 7, 1, 7, 512}));
  EXPECT_EQ(&CompileSource(BiasSource({3, 8}), "sm_80"), &CompileSource(BiasSource({5, 4}), "sm_80"));
}

TEST(Map, LoadsAreWideAndIndicesNarrowWhereTheyCanBe) {
  const auto ptx = [](const Ints& sizes) { return CompileSource(BiasSource(sizes), "compute_80").value(); };
  EXPECT_THAT(ptx({3, 8}),
              testing::AllOf(HasSubstr("ld.global.v4"), HasSubstr("st.global.v4"), HasSubstr("add.rn.ftz")));
  EXPECT_THAT(ptx({3, 7}), Not(HasSubstr(".v4")));
  EXPECT_THAT(ptx({3, 8}), Not(HasSubstr("rem.s64")));
  EXPECT_THAT(ptx({int64_t{1} << 31, 8}), HasSubstr("rem.s64"));
}

TEST(Map, SaysWhatItCannotDo) {
  TestMap complex({4}), undefined({4});
  complex.Save(complex.Load(kComplex64));
  EXPECT_THAT(WriteMap(complex).status().message(), HasSubstr("no GPU kernel for complex64"));
  undefined.Save(undefined.Call(Fn::kExp, undefined.Load(kInt32)));
  EXPECT_THAT(CompileSource(undefined.Source(), "sm_80").status().message(), HasSubstr("scalar::Exp"));
}

TEST(Map, ACardThatNvrtcDoesNotKnowGetsPtx) {
  EXPECT_EQ(ArchitectureFor(86), "sm_86");
  EXPECT_EQ(ArchitectureFor(990), "compute_80");
}

}  // namespace
}  // namespace hr::cuda
