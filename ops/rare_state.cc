// Ops with state that only a few models use.
#include <chrono>
#include <limits>
#include <mutex>
#include <utility>

#include "core/dispatch.h"
#include "graph/variables.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> CounterShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
  HR_REQUIRE(variable->attr<DType>("dtype") == c.output_type() && variable->attr<Shape>("shape").CouldBe({}),
             "variable '", variable->name(), "' must be a scalar of type ", c.output_type());
  return Shape();
}

template <class T>
Kernel CountingKernel(PrepareContext& c) {
  return [variable = BoundVariable(c, 0), limit = c.attr<int64_t>("limit")](RunContext& run) -> absl::Status {
    const std::lock_guard lock(variable->mutex);
    HR_ASSIGN_OR_RETURN(void* element, variable.Writable({}));
    T& count = *static_cast<T*>(element);
    if (count >= std::min<int64_t>(limit, std::numeric_limits<T>::max()))
      return absl::OutOfRangeError(absl::StrCat("Reached limit of ", limit));
    *run.output<T>() = count++;
    return absl::OkStatus();
  };
}

// Adds 1 to a variable, and gives its value from before.
Op Counting(std::string_view name, std::string_view input) {
  return Op(name, absl::StrCat(input, " -> output: T"))
      .Type("T", kIndexTypes)
      .Required<int64_t>("limit")
      .Stateful()
      .ShapeRule(CounterShape)
      .Cpu([](PrepareContext& c) {
        return Dispatch<IndexTypes>(c.output_type(), [&]<class T>() { return CountingKernel<T>(c); });
      });
}

const RegisteredOp kCounters[] = {Counting("CountUpTo", "ref: ref T"),
                                  Counting("ResourceCountUpTo", "resource: resource")};

// A variable loses its value. Any other resource lives on until its last handle, or its session, is gone.
absl::StatusOr<Kernel> PrepareDestroy(PrepareContext& c) {
  if (FindVariable(c.node().inputs()[0]) == nullptr) return Kernel();
  return [variable = BoundVariable(c, 0), lenient = c.attr<bool>("ignore_lookup_error")](RunContext&) {
    const std::lock_guard lock(variable->mutex);
    if (std::exchange(variable->value, Tensor()) || lenient) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("variable '", variable.name(), "' has no value to destroy"));
  };
}

const RegisteredOp kDestroyResource = Op("DestroyResourceOp", "resource: resource ->")
                                          .Optional("ignore_lookup_error", true)
                                          .Stateful()
                                          .Cpu(PrepareDestroy);

absl::StatusOr<Shape> ResourceGatherNdShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
  HR_REQUIRE(variable->attr<DType>("dtype") == c.output_type(), "variable '", variable->name(), "' is not ",
             c.output_type());
  HR_RETURN_IF_ERROR(c.RequireMinRank(1, 1));
  const auto& declared = variable->attr<Shape>("shape");
  const Dim depth = c.input(1).dim(-1);
  if (!depth.known() || depth.size() > declared.rank()) return Shape::Unknown();
  return c.input(1).Sub(0, -1).Append(declared.Sub(static_cast<int>(depth.size())));
}

const RegisteredOp kResourceGatherNd =
    Op("ResourceGatherNd", "resource: resource, indices: Tindices -> output: dtype")
        .Type("Tindices", kIndexTypes)
        .Stateful()
        .With(HasNoEffect)
        .ShapeRule(ResourceGatherNdShape)
        .Lower([](Rewrite& r) { return BuildAll("GatherNd", {ReadVariable(r.input(0)), r.input(1)}); });

// In seconds since 1970.
const RegisteredOp kTimestamp = Op("Timestamp", "-> ts: float64")
                                    .Stateful()
                                    .With(HasNoEffect)
                                    .ShapeRule([](ShapeContext&) { return Shape(); })
                                    .Cpu([](PrepareContext&) -> Kernel {
                                      return [](RunContext& run) {
                                        const auto now = std::chrono::system_clock::now().time_since_epoch();
                                        *run.output<double>() = std::chrono::duration<double>(now).count();
                                        return absl::OkStatus();
                                      };
                                    });

}  // namespace
}  // namespace hr::ops
