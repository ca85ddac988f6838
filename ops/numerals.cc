#include "ops/numerals.h"

#include "absl/strings/numbers.h"
#include "ops/mapping.h"

namespace hr::ops {

absl::Status ParseNumber(std::string_view text, DType dtype, void* number) {
  const bool parsed = dtype == kFloat    ? absl::SimpleAtof(text, static_cast<float*>(number))
                      : dtype == kDouble ? absl::SimpleAtod(text, static_cast<double*>(number))
                      : dtype == kInt32  ? absl::SimpleAtoi(text, static_cast<int32_t*>(number))
                      : dtype == kInt64  ? absl::SimpleAtoi(text, static_cast<int64_t*>(number))
                      : dtype == kUint32 ? absl::SimpleAtoi(text, static_cast<uint32_t*>(number))
                                         : absl::SimpleAtoi(text, static_cast<uint64_t*>(number));
  HR_REQUIRE(parsed, Quoted(text), " is not a number of type ", dtype);
  return absl::OkStatus();
}

namespace {

const RegisteredOp kToNumber =
    Op("StringToNumber", "string_tensor: string -> output: out_type")
        .Type("out_type", kParsedTypes, kFloat)
        .With(IndependentElements)
        .ShapeRule(SameAsInput)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [dtype = c.output_type(), count = c.input(0).num_elements()](RunContext& run) {
            return ForEach(run, count, [&](int64_t i) {
              return ParseNumber(run.input<std::string>(0)[i], dtype, run.output<char>() + i * SizeOf(dtype));
            });
          };
        })
        .NoGradient();

}  // namespace
}  // namespace hr::ops
