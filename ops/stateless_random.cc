// Random ops whose stream is named by their inputs, so that the same inputs give the same numbers as in TensorFlow.
// The first versions take a seed. The second take the key and the counter that a seed is turned into.
#include <algorithm>
#include <array>
#include <mutex>

#include "graph/variables.h"
#include "ops/composite.h"
#include "ops/random.h"

namespace hr::ops {
namespace {

constexpr int32_t kPhilox = 1, kAutomatic = 3;  // among TensorFlow's algorithms
constexpr DTypeSet kWords = kIndexTypes | DTypeSet{kUint32, kUint64};

absl::Status CheckAlgorithm(int64_t number) {
  HR_REQUIRE(number == kPhilox || number == kAutomatic, "'alg' is ", number, ", but only Philox (", kPhilox,
             ") is supported");
  return absl::OkStatus();
}

Op KeyAndCounter(std::string_view name, std::string_view more) {
  return Op(name, absl::StrCat("seed: Tseed -> key: uint64, counter: uint64", more))
      .Type("Tseed", kIndexTypes, kInt64)
      .ShapesRule([](ShapeContext& c) {
        for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, i < 2 ? Shape({i + 1}) : Shape());
        return RequireShape(c, 0, {2});
      })
      .Cpu([](PrepareContext& c) -> Kernel {
        return [stream = RandomStream(c), gives_algorithm = c.num_outputs() > 2](RunContext& run) {
          const cpu::Philox start = stream.Take(run, 0);
          *run.output<uint64_t>(0) = start.key;
          std::ranges::copy(std::array{start.block, start.stream}, run.output<uint64_t>(1));
          if (gives_algorithm) *run.output<int32_t>(2) = kPhilox;
          return absl::OkStatus();
        };
      });
}

const RegisteredOp kSeedOps[] = {
    KeyAndCounter("StatelessRandomGetKeyCounter", ""),
    KeyAndCounter("StatelessRandomGetKeyCounterAlg", ", alg: int32"),
    Op("StatelessRandomGetAlg", "-> alg: int32").ShapesRule([](ShapeContext& c) {
      c.set_value(0, Tensor::Scalar(kPhilox));
      return absl::OkStatus();
    }),
};

absl::Status CheckKeyAndCounter(const ShapeContext& c) {
  HR_RETURN_IF_ERROR(RequireShape(c, 1, {1}));
  HR_ASSIGN_OR_RETURN(const Shape counter, c.WithRank(2, 1));
  HR_REQUIRE(!counter.known() || counter[0] >= 2, "'counter' must hold two numbers, but has shape ", counter);
  return CheckAlgorithm(c.input(3) == Shape() ? c.ints(3).value_or(Ints{kPhilox})[0] : kPhilox);
}

// Registers both versions of an op.
struct Stateless {
  Stateless(std::string_view name, DTypeSet types, DType fallback, const KernelFactory& prepare) noexcept {
    const bool has_limits = fallback == kUnknownType;
    for (const bool second : {false, true}) {
      const char* shape_type = second ? "Tshape" : "T";
      Op op(absl::StrCat("Stateless", name, second ? "V2" : ""),
            absl::StrCat("shape: ", shape_type, second ? ", key: uint64, counter: uint64, alg: int32" : ", seed: Tseed",
                         has_limits ? ", minval: dtype, maxval: dtype" : "", " -> output: dtype"));
      op.Type("dtype", types, fallback).Type(shape_type, kIndexTypes, kInt32).DecidedBy({"shape"});
      second ? op.DecidedBy({"alg"}) : op.Type("Tseed", fallback == kUint64 ? kWords : kIndexTypes, kInt64);
      op.ShapeRule([second](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(second ? CheckKeyAndCounter(c) : RequireShape(c, 1, {2}));
        HR_RETURN_IF_ERROR(RequireScalars(c, second ? 3 : 2));
        HR_RETURN_IF_ERROR(c.RequireRank(0, 1));
        return c.SpelledShape(0);
      });
      [[maybe_unused]] const RegisteredOp registered = op.With(DrawsOnGpu).Cpu(prepare).NoGradient();
    }
  }
};

const Stateless kDistributions[] = {
    {"RandomUniform", kFloats, kFloat, PrepareUniform},
    {"RandomNormal", kFloats, kFloat, PrepareNormal},
    {"TruncatedNormal", kFloats, kFloat, PrepareTruncatedNormal},
    {"RandomUniformInt", kWords, kUnknownType, PrepareUniformInt},
    {"RandomUniformFullInt", kWords, kUint64, PrepareRandomBits},
};

const RegisteredOp kStatelessMultinomial =
    Op("StatelessMultinomial", "logits: T, num_samples: int32, seed: Tseed -> output: output_dtype")
        .Type("T", kReals)
        .Type("Tseed", kIndexTypes, kInt64)
        .Type("output_dtype", kIndexTypes, kInt64)
        .DecidedBy({"num_samples"})
        .ShapesRule([](ShapeContext& c) {
          HR_RETURN_IF_ERROR(RequireShape(c, 2, {2}));
          return ApplyRuleOf("Multinomial", c);
        })
        .Cpu(PrepareMultinomial)
        .NoGradient();

// The variable is the state of a tf.random.Generator: two words of counter, and then the key.
constexpr int64_t kStateSize = 3;

absl::StatusOr<Kernel> PrepareReadAndSkip(PrepareContext& c) {
  return [variable = BoundVariable(c, 0)](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(CheckAlgorithm(*run.input<int32_t>(1)));
    const std::lock_guard lock(variable->mutex);
    HR_ASSIGN_OR_RETURN(void* elements, variable.Writable(Shape::OfRank(1)));
    HR_REQUIRE(variable->value.dtype() == kInt64 && variable->value.num_elements() >= kStateSize, "variable '",
               variable.name(), "' must hold ", kStateSize, " numbers of type int64");
    auto* state = static_cast<uint64_t*>(elements);
    std::copy_n(state, kStateSize, run.output<uint64_t>());
    const cpu::Philox next =
        cpu::Philox{.stream = state[1], .block = state[0]} + *run.input<uint64_t>(2) * RandomStream::kBlocksPerSample;
    state[0] = next.block;
    state[1] = next.stream;
    return absl::OkStatus();
  };
}

const RegisteredOp kRngReadAndSkip =
    Op("RngReadAndSkip", "resource: resource, alg: int32, delta: uint64 -> value: int64")
        .Stateful()
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(VariableInput(c, 0).status());
          HR_RETURN_IF_ERROR(RequireScalars(c, 1));
          return Shape({kStateSize});
        })
        .Cpu(PrepareReadAndSkip)
        .NoGradient();

}  // namespace
}  // namespace hr::ops
