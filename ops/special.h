// Ops that apply a function of doubles to each element.
#pragma once

#include <string_view>
#include <utility>

#include "core/dispatch.h"
#include "ops/elementwise.h"

namespace hr::ops {

// The inputs have one float type, and are broadcast.
template <class... Doubles>
Op Special(std::string_view name, std::string_view signature, double (*function)(Doubles...)) {
  return Op(name, signature)
      .Type("T", kFloats)
      .ShapeRule(BroadcastInputs)
      .HalvesInFloat()
      .Cpu([function](PrepareContext& c) {
        return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() {
          return BroadcastingKernel<sizeof...(Doubles)>(c, [function](RunContext& run, const auto& at, int64_t i) {
            run.output<T>()[i] = [&]<size_t... kInputs>(std::index_sequence<kInputs...>) {
              return static_cast<T>(function(run.input<T>(kInputs)[at.offset(kInputs)]...));
            }(std::index_sequence_for<Doubles...>());
          });
        });
      });
}

}  // namespace hr::ops
