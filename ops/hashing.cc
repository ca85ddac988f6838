// Ops that hash strings and tensors.
#include <array>
#include <cstring>

#include "core/fingerprint.h"
#include "core/io/coding.h"
#include "ops/mapping.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> BucketsShape(ShapeContext& c) {
  const int64_t buckets = c.attr<int64_t>("num_buckets");
  HR_REQUIRE(buckets > 0, "attr 'num_buckets' must be positive, but is ", buckets);
  return c.input(0);
}

template <class Hash>
absl::StatusOr<Kernel> Bucketing(const NodeContext& c, Hash hash) {
  const auto buckets = static_cast<uint64_t>(c.attr<int64_t>("num_buckets"));
  return Mapping<uint64_t>(c, [=](const std::string& text, uint64_t& bucket) { bucket = hash(text) % buckets; });
}

const RegisteredOp kToBucket = Op("StringToHashBucket", "string_tensor: string -> output: int64")
                                   .Required<int64_t>("num_buckets")
                                   .With(IndependentElements)
                                   .ShapeRule(BucketsShape)
                                   .Cpu([](PrepareContext& c) { return Bucketing(c, MurmurHash64); });

const RegisteredOp kToBucketFast = Op("StringToHashBucketFast", "input: string -> output: int64")
                                       .Required<int64_t>("num_buckets")
                                       .With(IndependentElements)
                                       .ShapeRule(BucketsShape)
                                       .Cpu([](PrepareContext& c) { return Bucketing(c, Fingerprint64); });

const RegisteredOp kToBucketStrong =
    Op("StringToHashBucketStrong", "input: string -> output: int64")
        .Required<int64_t>("num_buckets")
        .Required<Ints>("key")
        .With(IndependentElements)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          const size_t size = c.attr<Ints>("key").size();
          HR_REQUIRE(size == 2, "attr 'key' must hold 2 numbers, but holds ", size);
          return BucketsShape(c);
        })
        .Cpu([](PrepareContext& c) {
          std::array<uint64_t, 2> key = {};
          std::ranges::copy(c.attr<Ints>("key"), key.begin());
          return Bucketing(c, [key](std::string_view text) { return StrongHash(key, text); });
        });

// One string stands for itself. Any other number of them is known by the fingerprints of each.
uint64_t FingerprintOfStrings(absl::Span<const std::string> texts) {
  if (texts.size() == 1) return Fingerprint64(texts[0]);
  std::string each;
  for (const std::string& text : texts) PutFixed(Fingerprint64(text), each);
  return Fingerprint64(each);
}

absl::StatusOr<Kernel> PrepareFingerprint(PrepareContext& c) {
  const size_t width = c.input(0).Sub(1).num_elements();
  return [rows = c.input(0)[0], width, dtype = c.input_type(0)](RunContext& run) -> absl::Status {
    const std::string& method = *run.input<std::string>(1);
    HR_REQUIRE(method == "farmhash64", "the method must be 'farmhash64', but is ", Quoted(method));
    const size_t bytes = width * SizeOf(dtype);
    return ForEach(run, rows, [&](int64_t i) {
      const uint64_t hash = dtype == kString ? FingerprintOfStrings({run.input<std::string>(0) + i * width, width})
                                             : Fingerprint64({run.input<char>(0) + i * bytes, bytes});
      std::memcpy(run.output<char>() + i * sizeof hash, &hash, sizeof hash);
    });
  };
}

const RegisteredOp kFingerprint = Op("Fingerprint", "data: T, method: string -> fingerprint: uint8")
                                      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                        HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
                                        HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
                                        return Shape({c.input(0).dim(0), sizeof(uint64_t)});
                                      })
                                      .Cpu(PrepareFingerprint);

}  // namespace
}  // namespace hr::ops
