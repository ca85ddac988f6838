// Random choices: of classes, of an order, and of the candidates for a sampled loss.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/dispatch.h"
#include "core/memory.h"
#include "ops/random.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> MultinomialShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape logits, c.WithRank(0, 2));
  HR_REQUIRE(logits[1] != 0, "there are no classes to draw from");
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> samples, ScalarInput(c, 1));
  HR_REQUIRE(samples.value_or(0) >= 0, "'num_samples' is negative: ", samples.value_or(0));
  return Shape({logits.dim(0), samples.value_or(-1)});
}

// Turns logits into running sums of their weights. One that is not finite has no weight.
void Accumulate(absl::Span<double> row) {
  double largest = std::numeric_limits<double>::lowest(), total = 0;
  for (const double logit : row) largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
  for (double& item : row) item = total += std::isfinite(item) ? std::exp(item - largest) : 0;
}

}  // namespace

// A row without any weight gives the number of classes, as in TensorFlow.
absl::StatusOr<Kernel> PrepareMultinomial(PrepareContext& c) {
  const int64_t rows = c.output()[0], samples = c.output()[1], classes = c.input(0)[1];
  const int64_t scratch = c.Reserve(Dim(c.threads()) * classes * sizeof(double));
  const int64_t reserved = rows * CeilDiv(samples, 4) * 8;  // as TensorFlow counts
  return Dispatch<IndexTypes>(c.output_type(), [&]<class Class>() -> Kernel {
    return [=, stream = RandomStream(c), read = FindConverter(c.input_type(0), kDouble),
            size = SizeOf(c.input_type(0))](RunContext& run) {
      const cpu::Philox start = stream.Take(run, reserved * RandomStream::kBlocksPerSample);
      run.ParallelFor(rows, 50 * (classes + samples), [&](int64_t begin, int64_t end, int worker) {
        const absl::Span<double> sums(run.scratch<double>(scratch) + worker * classes, classes);
        cpu::RandomWords words(start + begin * samples / 2);
        if (begin * samples % 2 != 0) words.Uniform();
        for (int64_t row = begin; row < end; ++row) {
          read(run.input<char>(0) + row * classes * size, sums.data(), classes);
          Accumulate(sums);
          std::generate_n(run.output<Class>() + row * samples, samples, [&] {
            return static_cast<Class>(std::ranges::upper_bound(sums, words.Uniform() * sums.back()) - sums.begin());
          });
        }
      });
      return absl::OkStatus();
    };
  });
}

namespace {

const RegisteredOp kMultinomial = Op("Multinomial", "logits: T, num_samples: int32 -> output: output_dtype")
                                      .Type("T", kReals)
                                      .Type("output_dtype", kIndexTypes, kInt64)
                                      .With(IsRandom)
                                      .DecidedBy({"num_samples"})
                                      .ShapeRule(MultinomialShape)
                                      .Cpu(PrepareMultinomial)
                                      .NoGradient();

absl::StatusOr<Kernel> PrepareShuffle(PrepareContext& c) {
  if (c.output().num_elements() == 0) return [](RunContext&) { return absl::OkStatus(); };
  const int64_t rows = c.output().rank() > 0 ? c.output()[0] : 1, length = c.output().num_elements() / rows;
  const int64_t scratch = c.Reserve(Dim(rows) * sizeof(int64_t));
  return [=, stream = RandomStream(c), dtype = c.output_type()](RunContext& run) {
    const bool wide = rows > UINT32_MAX;
    cpu::RandomWords words(stream.Take(CeilDiv(rows - 1, wide ? 2 : 4)));
    int64_t* order = run.scratch<int64_t>(scratch);
    std::iota(order, order + rows, 0);
    const int64_t bytes = length * SizeOf(dtype);
    for (int64_t i = 0; i < rows; ++i) {
      if (i + 1 < rows) std::swap(order[i], order[i + (wide ? words.TwoWords() : words()) % (rows - i)]);
      CopyElements(dtype, run.input<char>(0) + order[i] * bytes, run.output<char>() + i * bytes, length);
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kRandomShuffle =
    Op("RandomShuffle", "value: T -> output: T")
        .With(IsRandom)
        .ShapeRule(SameAsInput)
        .Cpu(PrepareShuffle)
        .Gradient([](const GradContext&) {
          return Grads{Fault(absl::NotFoundError("it does not keep its order; shuffle indices, and gather by them"))};
        });

absl::StatusOr<Shape> TrueClassesShape(const ShapeContext& c) {
  const int64_t count = c.attr<int64_t>("num_true");
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 2));
  HR_REQUIRE(count > 0 && shape.dim(1).CouldBe(count), "'true_classes' has shape ", shape, ", but 'num_true' is ",
             count);
  return shape.Set(1, count);
}

absl::Status SamplerShapes(ShapeContext& c) {
  const int64_t count = c.attr<int64_t>("num_sampled"), classes = c.attr<int64_t>("range_max");
  HR_REQUIRE(count > 0 && classes > 0 && (count <= classes || !c.attr<bool>("unique")), "cannot draw ", count,
             c.attr<bool>("unique") ? " different" : "", " candidates from ", classes, " classes");
  HR_ASSIGN_OR_RETURN(const Shape trues, TrueClassesShape(c));
  for (int i = 0; i < 3; ++i) c.set_output(i, i == 1 ? trues : Shape({count}));
  return absl::OkStatus();
}

// Distributions over the classes below `size`.
struct Even {
  explicit Even(const Node& node) : size(node.attr<int64_t>("range_max")) {}
  int64_t Draw(cpu::RandomWords& words) const { return static_cast<int64_t>(words.TwoWords() % size); }
  double Probability(int64_t) const { return 1 / static_cast<double>(size); }

  int64_t size;
};

struct Zipf {
  explicit Zipf(const Node& node) : size(node.attr<int64_t>("range_max")), span(std::log1p(size)) {}
  int64_t Draw(cpu::RandomWords& words) const {
    return static_cast<int64_t>((static_cast<uint64_t>(std::exp(words.Uniform() * span)) - 1) % size);
  }
  double Probability(int64_t item) const { return std::log1p(1 / (static_cast<double>(item) + 1)) / span; }

  int64_t size;
  double span;
};

// The reserved classes come first, and have no weight.
struct Unigrams {
  explicit Unigrams(const Node& node)
      : size(node.attr<int64_t>("range_max")), reserved(node.attr<int64_t>("num_reserved_ids")) {
    for (const double count : node.attr<std::vector<float>>("unigrams"))
      sums.push_back(sums.back() + std::pow(count, static_cast<double>(node.attr<float>("distortion"))));
  }
  int64_t Draw(cpu::RandomWords& words) const {
    return reserved +
           (std::upper_bound(sums.begin(), sums.end() - 1, words.Uniform() * sums.back()) - sums.begin() - 1);
  }
  double Probability(int64_t item) const {
    return item < reserved ? 0 : (sums[item - reserved + 1] - sums[item - reserved]) / sums.back();
  }

  int64_t size, reserved;
  std::vector<double> sums = {0};  // of the weights before each class, and of all
};

absl::Status UnigramSamplerShapes(ShapeContext& c) {
  HR_RETURN_IF_ERROR(SamplerShapes(c));
  HR_REQUIRE(
      c.attr<std::string>("vocab_file").empty() && c.attr<int64_t>("num_shards") == 1 && c.attr<int64_t>("shard") == 0,
      "vocabulary files and shards are not supported: give all the counts in 'unigrams'");
  const Unigrams classes(c.node());
  const int64_t listed = std::ssize(classes.sums) - 1;
  HR_REQUIRE(classes.reserved >= 0 && classes.size - classes.reserved == listed, "'range_max' is ", classes.size,
             ", but there are ", classes.reserved, " reserved classes and ", listed, " counts");
  HR_REQUIRE(std::isfinite(classes.sums.back()) && std::ranges::is_sorted(classes.sums),
             "the weights must be finite and not negative");
  int64_t possible = 0;
  for (int64_t i = 0; i < listed; ++i) possible += classes.sums[i + 1] > classes.sums[i] ? 1 : 0;
  HR_REQUIRE(possible >= (c.attr<bool>("unique") ? c.attr<int64_t>("num_sampled") : 1), "only ", possible,
             " classes have any weight");
  return absl::OkStatus();
}

template <class Classes>
Kernel PrepareSampler(PrepareContext& c) {
  return [stream = RandomStream(c), classes = Classes(c.node()), count = c.output(0)[0],
          trues = c.input(0).num_elements(), unique = c.attr<bool>("unique")](RunContext& run) {
    cpu::RandomWords words(stream.Take(2 * count * RandomStream::kBlocksPerSample));
    int64_t* drawn = run.output<int64_t>(0);
    absl::flat_hash_set<int64_t> seen;
    int64_t tries = 0;
    for (int64_t i = 0; i < count;) {
      if (++tries % 4096 == 0 && run.Stopped()) return absl::OkStatus();
      drawn[i] = classes.Draw(words);
      if (!unique || seen.insert(drawn[i]).second) ++i;
    }
    const auto expected = [&](int64_t item) {
      const double p = classes.Probability(item), n = static_cast<double>(tries);
      return static_cast<float>(tries == count ? n * p : -std::expm1(n * std::log1p(-p)));
    };
    for (int64_t i = 0; i < trues; ++i) {
      const int64_t item = run.input<int64_t>(0)[i];
      HR_REQUIRE(item >= 0 && item < classes.size, "the true class ", item, " is not in [0, ", classes.size, ")");
      run.output<float>(1)[i] = expected(item);
    }
    std::transform(drawn, drawn + count, run.output<float>(2), expected);
    return absl::OkStatus();
  };
}

Op Sampler(std::string_view name) {
  return Op(name,
            "true_classes: int64 -> sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: "
            "float32")
      .Required<int64_t>("num_true")
      .Required<int64_t>("num_sampled")
      .Required<bool>("unique")
      .Required<int64_t>("range_max")
      .With(IsRandom)
      .ShapesRule(SamplerShapes)
      .NoGradient();
}

const RegisteredOp kUniformCandidateSampler = Sampler("UniformCandidateSampler").Cpu(PrepareSampler<Even>);
const RegisteredOp kLogUniformCandidateSampler = Sampler("LogUniformCandidateSampler").Cpu(PrepareSampler<Zipf>);
const RegisteredOp kFixedUnigramCandidateSampler = Sampler("FixedUnigramCandidateSampler")
                                                       .Optional("vocab_file", std::string())
                                                       .Optional("distortion", 1.0f)
                                                       .Optional("num_reserved_ids", int64_t{0})
                                                       .Optional("num_shards", int64_t{1})
                                                       .Optional("shard", int64_t{0})
                                                       .Optional("unigrams", std::vector<float>())
                                                       .ShapesRule(UnigramSamplerShapes)
                                                       .Cpu(PrepareSampler<Unigrams>);

absl::StatusOr<Shape> AccidentalHitsShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(TrueClassesShape(c).status());
  HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
  return Shape::OfRank(1);
}

absl::StatusOr<Kernel> PrepareAccidentalHits(PrepareContext& c) {
  return [trues = c.input(0).num_elements(), per_row = c.input(0)[1], candidates = c.input(1)[0]](RunContext& run) {
    absl::flat_hash_map<int64_t, int64_t> places;
    for (int64_t i = 0; i < candidates; ++i) places[run.input<int64_t>(1)[i]] = i;
    const int64_t* classes = run.input<int64_t>(0);
    const int64_t hits = std::count_if(classes, classes + trues, [&](int64_t item) { return places.contains(item); });
    for (int i = 0; const DType dtype : {kInt32, kInt64, kFloat})
      HR_RETURN_IF_ERROR(run.AllocateOutput(i++, dtype, {hits}));
    for (int64_t i = 0, hit = 0; i < trues; ++i) {
      const auto found = places.find(classes[i]);
      if (found == places.end()) continue;
      run.output<int32_t>(0)[hit] = static_cast<int32_t>(i / per_row);
      run.output<int64_t>(1)[hit] = found->second;
      run.output<float>(2)[hit++] = std::numeric_limits<float>::lowest();
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kComputeAccidentalHits =
    Op("ComputeAccidentalHits",
       "true_classes: int64, sampled_candidates: int64 -> indices: int32, ids: int64, weights: float32")
        .Required<int64_t>("num_true")
        .Optional("seed", int64_t{0})
        .Optional("seed2", int64_t{0})
        .ShapeRule(AccidentalHitsShape)
        .Cpu(PrepareAccidentalHits)
        .NoGradient();

}  // namespace
}  // namespace hr::ops
