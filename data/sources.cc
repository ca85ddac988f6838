// Datasets of tensors, of numbers, and of what a function gives.
#include <array>

#include "data/dataset_op.h"
#include "data/slices.h"

namespace hr::data {
namespace {

Op OfComponents(std::string_view name, Made (*make)(const Arguments&)) {
  return DatasetOp(name, "components: Toutput_types...", make).Required<std::vector<Shape>>("output_shapes");
}

Element Components(const Arguments& given) {
  return {given.list("components").begin(), given.list("components").end()};
}

const RegisteredOp kTensors = OfComponents("TensorDataset", [](const Arguments& given) -> Made {
  return [one = DatasetOf({Components(given)})]() -> Reader { return std::bind_front(&Stream::Next, one.Open()); };
});

const RegisteredOp kSlices = OfComponents("TensorSliceDataset", [](const Arguments& given) -> Made {
  HR_ASSIGN_OR_RETURN(const Slices slices, Slices::Of(Components(given)));
  return [slices]() -> Reader { return [rest = slices](Stop&) mutable { return rest.Next(); }; };
});

const RegisteredOp kRange =
    DatasetOp("RangeDataset", "start: int64, stop: int64, step: int64", [](const Arguments& given) -> Made {
      const int64_t start = given.number("start"), limit = given.number("stop"), step = given.number("step");
      const auto& dtypes = given.node().attr<std::vector<DType>>("output_types");
      HR_REQUIRE(step != 0, "'step' must not be 0");
      HR_REQUIRE(dtypes == std::vector{kInt64}, "its elements must be int64");
      return [=]() -> Reader {
        return [=, next = start](Stop&) mutable -> Item {
          if (step > 0 ? next >= limit : next <= limit) return End();
          Element element = {Tensor::Scalar(next)};
          if (__builtin_add_overflow(next, step, &next)) next = limit;
          return element;
        };
      };
    }).With(DescribesElements);

// One function gives a state, the second makes elements of it until it fails with kOutOfRange, and the third ends it.
class Generator {
 public:
  Generator(Patron patron, const std::array<Function, 3>& functions)
      : patron_(std::move(patron)),
        functions_{functions[0].ForPass(), functions[1].ForPass(), functions[2].ForPass()} {}
  Generator(Generator&&) = default;

  // Whoever drops it may hold any lock, so another thread calls the function.
  ~Generator() {
    if (state_ == nullptr || generation_ != Generation()) return;
    patron_.StartThread([finalize = functions_[2], state = std::move(state_)] { Call(finalize, *state).IgnoreError(); })
        .IgnoreError();
  }

  Item operator()(Stop&) {
    if (state_ == nullptr) {
      HR_ASSIGN_OR_RETURN(Element state, Call(functions_[0], {}));
      state_ = std::make_unique<Element>(std::move(state));
    }
    Item item = Call(functions_[1], *state_, calls_++);
    if (IsEnd(item)) HR_RETURN_IF_ERROR(Call(functions_[2], *std::exchange(state_, nullptr)).status());
    return item;
  }

 private:
  // It is never stopped halfway, which would lose what it has taken.
  static Item Call(const Function& function, const Element& args, uint64_t number = 0) {
    Stop never;
    return function.Call(args, number, never);
  }

  Patron patron_;
  std::array<Function, 3> functions_;
  std::unique_ptr<Element> state_;
  uint64_t calls_ = 0;
  int generation_ = Generation();
};

Made Generate(const Arguments& given) {
  std::array<Function, 3> functions;
  for (int i = 0; const std::string role : {"init_func", "next_func", "finalize_func"}) {
    HR_ASSIGN_OR_RETURN(functions[i++], given.function(role, role + "_other_args"));
  }
  return [patron = given.patron(), functions]() -> Reader { return Generator(patron, functions); };
}

const RegisteredOp kGenerator = DatasetOp("GeneratorDataset",
                                          "init_func_other_args: Tinit_func_args..., "
                                          "next_func_other_args: Tnext_func_args..., "
                                          "finalize_func_other_args: Tfinalize_func_args...",
                                          Generate)
                                    .With(DescribesElements)
                                    .With(KeepsFunction("init_func"))
                                    .With(KeepsFunction("next_func"))
                                    .With(KeepsFunction("finalize_func"));

}  // namespace
}  // namespace hr::data
