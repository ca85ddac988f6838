// Tensors of independent random numbers. Each element has its own place in the stream, whichever thread makes it.
#include "ops/random.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "core/dispatch.h"
#include "core/memory.h"
#include "graph/prepare.h"
#include "ops/gpu/primitives.h"
#include "ops/random_turn.h"

namespace hr::ops {

void IsRandom(Op& op) { op.Optional("seed", int64_t{0}).Optional("seed2", int64_t{0}).Stateful().With(HasNoEffect); }

void DrawsOnGpu(Op& op) { op.With(RunsOnGpu).With(KeepsOnHost({"seed", "key", "counter", "minval", "maxval"})); }

RandomStream::Shared::Shared() {
  std::random_device device;
  entropy = std::uniform_int_distribution<uint64_t>()(device);
}

RandomStream::RandomStream(PrepareContext& c) {
  if (OpOf(c.node())->stateful) {
    shared_ = Preparation::Of(c).resources->Find<Shared>("random:" + c.node().name());
    start_ = {static_cast<uint64_t>(c.attr<int64_t>("seed")), static_cast<uint64_t>(c.attr<int64_t>("seed2"))};
    if (start_.key == 0 && start_.stream == 0) start_.key = shared_->entropy;
    return;
  }
  for (int i = 0; i < c.num_inputs(); ++i) {
    const std::string& name = InputArg(c.node(), i).name;
    if (name == "seed" || name == "key") input_ = i;
    if (name == "seed") read_seed_ = FindConverter(c.input_type(i), kUint64);
  }
}

// A seed is scrambled, so that neighbouring ones name unrelated streams: it is a place in a fixed stream, and the block
// there holds the key and the stream to use.
cpu::Philox RandomStream::Take(const RunContext& run, uint64_t blocks) const {
  if (input_ < 0) return Take(blocks);
  if (read_seed_ == nullptr) {
    const uint64_t* counter = run.input<uint64_t>(input_ + 1);
    return {*run.input<uint64_t>(input_), counter[1], counter[0]};
  }
  std::array<uint64_t, 2> seed = {};
  read_seed_(run.input(input_), seed.data(), seed.size());
  cpu::RandomWords words({0x02461e29'3ec8f720, seed[1], seed[0]});
  return {words.TwoWords(), words.TwoWords()};
}

cpu::Philox RandomStream::Take(uint64_t blocks) const {
  if (RandomTurn* turn = RandomTurn::Current(); turn != nullptr && start_.key != shared_->entropy)
    return {start_.key, start_.stream + turn->number(), turn->Take(shared_.get(), blocks)};
  return start_ + shared_->taken.fetch_add(blocks, std::memory_order_relaxed);
}

namespace {

using Words = std::array<uint32_t, cpu::kTileWords>;
template <class T>
using Tile = std::array<T, sizeof(Words) / sizeof(T)>;

// Fills the output by `make(run, start, tile, numbers)`, where `start` is the run's place in the stream.
// Half types are made as floats.
template <class T, class Make>
Kernel ByTiles(PrepareContext& c, int64_t cost, Make make) {
  constexpr int64_t kLength = std::tuple_size_v<Tile<T>>;
  return [=, stream = RandomStream(c), count = c.output().num_elements(), size = SizeOf(c.output_type()),
          convert =
              c.output_type() == kDTypeOf<T> ? nullptr : FindConverter(kDTypeOf<T>, c.output_type())](RunContext& run) {
    const cpu::Philox start = stream.Take(run, count * RandomStream::kBlocksPerSample);
    run.ParallelFor(CeilDiv(count, kLength), cost * kLength, [&](int64_t begin, int64_t end, int) {
      Tile<T> spare;
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t first = tile * kLength, length = std::min(kLength, count - first);
        const bool direct = length == kLength && convert == nullptr;
        make(run, start, tile, direct ? run.output<T>() + first : spare.data());
        if (convert != nullptr) {
          convert(spare.data(), run.output<char>() + first * size, length);
        } else if (!direct) {
          std::copy_n(spare.data(), length, run.output<T>() + first);
        }
      }
    });
    return absl::OkStatus();
  };
}

Words TileAt(cpu::Philox start, int64_t tile) {
  Words words;
  cpu::RandomTile(start + tile * cpu::kTileBlocks, 1, words.data());
  return words;
}

DType WorkingType(const NodeContext& c) { return c.output_type() == kDouble ? kDouble : kFloat; }

// The elements come in groups of one block's worth. Each group has a stretch of the stream, and keeps the first numbers
// in it that are small enough.
template <class T>
void TruncatedTile(RunContext&, cpu::Philox start, int64_t tile, T* numbers) {
  constexpr int kGroup = 16 / sizeof(T);
  constexpr uint64_t kStretch = kGroup * RandomStream::kBlocksPerSample / 4;
  std::array<int, cpu::kTileBlocks> kept = {};
  Words words;
  Tile<T> candidates;
  for (uint64_t round = 0; std::ranges::min(kept) < kGroup; ++round) {
    cpu::RandomTile(start + (tile * cpu::kTileBlocks * kStretch + round), kStretch, words.data());
    cpu::ToNormal(words.data(), candidates.data());
    for (int group = 0; group < cpu::kTileBlocks; ++group) {
      for (int i = group * kGroup; i < (group + 1) * kGroup && kept[group] < kGroup; ++i) {
        if (std::abs(candidates[i]) < 2) numbers[group * kGroup + kept[group]++] = candidates[i];
      }
    }
  }
}

using WordTypes = Joined<IndexTypes, internal::TypeList<uint32_t, uint64_t>>;

}  // namespace

absl::StatusOr<Kernel> PrepareUniform(PrepareContext& c) {
  if (QueueOf(c) != nullptr) return gpu::PrepareRandom(c, gpu::Random::kUniform);
  // A half type gets only the bits that it can hold, or rounding could reach 1.
  const int lacking = c.output_type() == kHalf ? 13 : c.output_type() == kBfloat16 ? 16 : 0;
  return Dispatch<FloatTypes>(WorkingType(c), [&]<class T>() {
    return ByTiles<T>(c, 4, [lacking](RunContext&, cpu::Philox start, int64_t tile, T* numbers) {
      Words words = TileAt(start, tile);
      for (size_t i = 0; lacking > 0 && i < words.size(); ++i) words[i] <<= lacking;
      cpu::ToUniform(words.data(), numbers);
    });
  });
}

absl::StatusOr<Kernel> PrepareNormal(PrepareContext& c) {
  if (QueueOf(c) != nullptr) return gpu::PrepareRandom(c, gpu::Random::kNormal);
  return Dispatch<FloatTypes>(WorkingType(c), [&]<class T>() {
    return ByTiles<T>(c, 8, [](RunContext&, cpu::Philox start, int64_t tile, T* numbers) {
      cpu::ToNormal(TileAt(start, tile).data(), numbers);
    });
  });
}

absl::StatusOr<Kernel> PrepareTruncatedNormal(PrepareContext& c) {
  if (QueueOf(c) != nullptr) return gpu::PrepareRandom(c, gpu::Random::kTruncatedNormal);
  return Dispatch<FloatTypes>(WorkingType(c), [&]<class T>() { return ByTiles<T>(c, 24, TruncatedTile<T>); });
}

absl::StatusOr<Kernel> PrepareRandomBits(PrepareContext& c) {
  if (QueueOf(c) != nullptr) return gpu::PrepareRandom(c, gpu::Random::kUniform);
  return Dispatch<WordTypes>(c.output_type(), [&]<class T>() {
    return ByTiles<T>(c, 4, [](RunContext&, cpu::Philox start, int64_t tile, T* numbers) {
      std::ranges::copy(std::bit_cast<Tile<T>>(TileAt(start, tile)), numbers);
    });
  });
}

absl::StatusOr<Kernel> PrepareUniformInt(PrepareContext& c) {
  return Dispatch<WordTypes>(c.output_type(), [&]<class T>() -> absl::StatusOr<Kernel> {
    const int limits = c.num_inputs() - 2;
    const auto make = [limits](RunContext& run, cpu::Philox start, int64_t tile, T* numbers) {
      using Bits = std::make_unsigned_t<T>;
      const Bits low = *run.input<T>(limits), range = static_cast<Bits>(*run.input<T>(limits + 1)) - low;
      std::ranges::transform(std::bit_cast<Tile<Bits>>(TileAt(start, tile)), numbers,
                             [&](Bits bits) { return static_cast<T>(low + bits % range); });
    };
    HR_ASSIGN_OR_RETURN(Kernel draw, QueueOf(c) != nullptr
                                         ? gpu::PrepareRandom(c, gpu::Random::kUniform, /*has_limits=*/true)
                                         : ByTiles<T>(c, 16, make));
    return [limits, draw = std::move(draw)](RunContext& run) {
      const T low = *run.input<T>(limits), high = *run.input<T>(limits + 1);
      HR_REQUIRE(low < high, "'minval' must be less than 'maxval', but they are ", low, " and ", high);
      return draw(run);
    };
  });
}

namespace {

Op OfShape(std::string_view name) {
  return Op(name, "shape: T -> output: dtype")
      .Type("dtype", kFloats)
      .Type("T", kIndexTypes)
      .With(IsRandom)
      .DecidedBy({"shape"})
      .With(DrawsOnGpu)
      .ShapeRule([](ShapeContext& c) { return c.SpelledShape(0); })
      .NoGradient();
}

const RegisteredOp kRandomUniform = OfShape("RandomUniform").Cpu(PrepareUniform);
const RegisteredOp kRandomStandardNormal = OfShape("RandomStandardNormal").Cpu(PrepareNormal);
const RegisteredOp kTruncatedNormal = OfShape("TruncatedNormal").Cpu(PrepareTruncatedNormal);

const RegisteredOp kRandomUniformInt = Op("RandomUniformInt", "shape: T, minval: Tout, maxval: Tout -> output: Tout")
                                           .Type("Tout", kIndexTypes)
                                           .Type("T", kIndexTypes)
                                           .With(IsRandom)
                                           .DecidedBy({"shape"})
                                           .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                             HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
                                             HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
                                             return c.SpelledShape(0);
                                           })
                                           .With(DrawsOnGpu)
                                           .Cpu(PrepareUniformInt);

// Draws the samples that input 0 asks for from each of the distributions whose parameters are in input 1.
void DrawsEach(Op& op, double (*draw)(double parameter, cpu::RandomWords& words)) {
  op.Type("S", kIndexTypes).With(IsRandom).DecidedBy({"shape"});
  op.ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
    HR_ASSIGN_OR_RETURN(Shape shape, c.SpelledShape(0));
    return shape.Append(c.input(1));
  });
  op.Cpu([draw](PrepareContext& c) -> Kernel {
    return [draw, stream = RandomStream(c), count = c.output().num_elements(), kinds = c.input(1).num_elements(),
            read = FindConverter(c.input_type(1), kDouble), read_size = SizeOf(c.input_type(1)),
            write = FindConverter(kDouble, c.output_type()), write_size = SizeOf(c.output_type())](RunContext& run) {
      const cpu::Philox start = stream.Take(count * RandomStream::kBlocksPerSample);
      run.ParallelFor(count, 500, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) {
          cpu::RandomWords words(start + i * RandomStream::kBlocksPerSample);
          double parameter = 0;
          read(run.input<char>(1) + i % kinds * read_size, &parameter, 1);
          const double sample = draw(parameter, words);
          write(&sample, run.output<char>() + i * write_size, 1);
        }
      });
      return absl::OkStatus();
    };
  });
}

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double DrawGamma(double alpha, cpu::RandomWords& words) {
  if (alpha <= 0) return alpha == 0 ? 0 : kNan;
  return std::isfinite(alpha) ? std::gamma_distribution<double>(alpha)(words) : alpha;
}

double DrawPoisson(double rate, cpu::RandomWords& words) {
  if (rate <= 0) return rate == 0 ? 0 : kNan;
  if (rate < 0x1p40) return static_cast<double>(std::poisson_distribution<int64_t>(rate)(words));
  // From here on, it cannot be told from a normal distribution.
  return std::isfinite(rate) ? std::round(rate + std::sqrt(rate) * std::normal_distribution<double>()(words)) : rate;
}

const RegisteredOp kRandomGamma = Op("RandomGamma", "shape: S, alpha: T -> output: T")
                                      .Type("T", kFloats)
                                      .With([](Op& op) { DrawsEach(op, DrawGamma); })
                                      .Gradient([](const GradContext& g) {
                                        const Value slopes = Build("RandomGammaGrad", {g.input(1), g.output(0)});
                                        return Grads{{}, Unbroadcast(g.dy() * slopes, g.input(1))};
                                      });

const RegisteredOp kRandomPoissonV2 = Op("RandomPoissonV2", "shape: S, rate: R -> output: dtype")
                                          .Type("R", kFloats | kIndexTypes, kDouble)
                                          .Type("dtype", kFloats | kIndexTypes, kInt64)
                                          .With([](Op& op) { DrawsEach(op, DrawPoisson); })
                                          .NoGradient();

}  // namespace
}  // namespace hr::ops
