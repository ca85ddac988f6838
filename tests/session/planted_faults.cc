// Ops that are wrong on purpose, so that a sanitized build can show that it notices.
#include <thread>

#include "graph/op.h"
#include "graph/plugin.h"

HR_PLUGIN();

namespace hr {
namespace {

Op Planted(std::string_view name, void (*fault)(int32_t* three)) {
  return Op(name, "-> y: int32")
      .ShapeRule([](ShapeContext&) { return Shape({3}); })
      .Stateful()
      .Cpu([=](PrepareContext&) {
        return [=](RunContext& run) {
          fault(run.output<int32_t>());
          return absl::OkStatus();
        };
      });
}

const RegisteredOp kOps[] = {
    Planted("Overruns", [](int32_t* y) { y[3] = 1; }),
    Planted("PassesTheRank", [](int32_t* y) { y[0] = static_cast<int32_t>(Shape({3})[1]); }),
    Planted("ShiftsTooFar",
            [](int32_t* y) {
              const volatile int bits = 40;
              y[0] = 1 << bits;
            }),
    Planted("Races", [](int32_t* y) { const std::jthread one([y] { y[0] = 1; }), other([y] { y[0] = 2; }); }),
};

}  // namespace
}  // namespace hr
