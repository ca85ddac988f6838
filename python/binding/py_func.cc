// The ops that call Python. They run on the thread that called `run`, which holds no lock of the engine's meanwhile.
#include "graph/held.h"
#include "graph/op_record.h"
#include "python/binding/arrays.h"
#include "python/binding/callback.h"
#include "python/binding/handles.h"

namespace hr::python {
namespace {

// _py_func.call gives a status code, and then either a message or the arrays.
absl::Status Call(RunContext& run, const std::string& token, absl::Span<const Tensor> inputs,
                  const std::vector<DType>& dtypes) {
  nb::list arguments;
  for (const Tensor& input : inputs) arguments.append(ToNumpy(input));
  const auto numbers = Map(dtypes, [](DType dtype) { return static_cast<int>(dtype); });
  const nb::object answer = nb::module_::import_("headrace._py_func").attr("call")(token, arguments, numbers);
  const auto code = static_cast<absl::StatusCode>(nb::cast<int>(answer[0]));
  if (code != absl::StatusCode::kOk) return {code, nb::cast<std::string>(answer[1])};
  for (int i = 0; i < dtypes.size(); ++i) {
    HR_ASSIGN_OR_RETURN(Tensor result, Keep(BorrowArray(answer[1][i])));
    SetOutput(run, i, std::move(result));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareCall(PrepareContext& c) {
  return [inputs = Lender(c), token = c.attr<std::string>("token"),
          dtypes = c.attr<std::vector<DType>>("Tout")](RunContext& run) -> absl::Status {
    std::vector<Tensor> copies = inputs(run);  // the function may keep its arguments, or write to them
    for (Tensor& copy : copies) {
      HR_ASSIGN_OR_RETURN(copy, copy.Clone());
    }
    return CallPython([&] { return Call(run, token, copies, dtypes); });
  };
}

Op Calling(std::string_view name) {
  return Op(name, "input: Tin... -> output: Tout...")
      .Required<std::string>("token")
      .Stateful()
      .NoGradient()
      .With(HoldsOutputs)
      .ShapeRule([](ShapeContext&) { return Shape::Unknown(); })
      .Cpu(PrepareCall);
}

const RegisteredOp kPyFunc = Calling("PyFunc");
const RegisteredOp kPyFuncStateless = Calling("PyFuncStateless").With(HasNoEffect);

}  // namespace
}  // namespace hr::python
