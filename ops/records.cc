// Records other than Examples: lines of comma-separated values, and serialized tensors.
#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "core/io/csv.h"
#include "graph/tensor_bytes.h"
#include "ops/arguments.h"
#include "ops/mapping.h"
#include "ops/numerals.h"

namespace hr::ops {
namespace {

bool ParseField(const std::string& field, DType dtype, void* element) {
  if (dtype != kString) return ParseNumber(field, dtype, element).ok();
  *static_cast<std::string*>(element) = field;
  return true;
}

class CsvDecoder {
 public:
  explicit CsvDecoder(const NodeContext& c)
      : count_(c.input(0).num_elements()),
        delimiter_(c.attr<std::string>("field_delim")[0]),
        quotes_(c.attr<bool>("use_quote_delim")),
        absent_(c.attr<std::string>("na_value")),
        selected_(c.attr<Ints>("select_cols")),
        dtypes_(c.attr<std::vector<DType>>("OUT_TYPE")),
        required_(dtypes_.size()) {
    for (int i = 0; i < c.num_outputs(); ++i) required_[i] = c.input(i + 1).num_elements() == 0;
  }

  absl::Status operator()(RunContext& run) const {
    return ForEach(run, count_, [&](int64_t i) {
      const absl::Status status = Decode(run, i);
      return status.ok() ? status : Annotate(status, absl::StrCat("record ", i));
    });
  }

 private:
  absl::Status Decode(RunContext& run, int64_t record) const {
    CsvFields fields(run.input<std::string>(0)[record], delimiter_, quotes_);
    std::string field;
    int taken = 0;
    for (int64_t column = 0; selected_.empty() || taken < std::ssize(selected_); ++column) {
      HR_ASSIGN_OR_RETURN(const bool more, fields.Next(field));
      if (!more) break;
      if (!selected_.empty() && selected_[taken] != column) continue;
      if (taken < std::ssize(dtypes_)) HR_RETURN_IF_ERROR(Store(run, record, taken, column, field));
      ++taken;
    }
    HR_REQUIRE(taken == std::ssize(dtypes_), "it has ", taken, " fields, but ", dtypes_.size(), " are expected");
    return absl::OkStatus();
  }

  absl::Status Store(RunContext& run, int64_t record, int output, int64_t column, const std::string& field) const {
    const DType dtype = dtypes_[output];
    void* element = run.output<char>(output) + record * SizeOf(dtype);
    if (field.empty() || field == absent_) {
      HR_REQUIRE(!required_[output], "field ", column, " is missing, and has no default");
      CopyElements(dtype, run.input(output + 1), element, 1);
    } else {
      HR_REQUIRE(ParseField(field, dtype, element), "field ", column, " is not a valid ", dtype, ": ", Quoted(field));
    }
    return absl::OkStatus();
  }

  int64_t count_;
  char delimiter_;
  bool quotes_;
  std::string absent_;
  Ints selected_;
  std::vector<DType> dtypes_;
  std::vector<bool> required_;
};

absl::StatusOr<Shape> CsvShape(ShapeContext& c) {
  HR_REQUIRE(c.num_outputs() > 0, "'record_defaults' is empty");
  HR_REQUIRE(c.attr<std::string>("field_delim").size() == 1, "attr 'field_delim' must be one byte");
  const Ints& selected = c.attr<Ints>("select_cols");
  HR_REQUIRE(selected.empty() || (std::ssize(selected) == c.num_outputs() && selected[0] >= 0 &&
                                  std::ranges::adjacent_find(selected, std::greater_equal<>()) == selected.end()),
             "attr 'select_cols' must hold a column for each default, in ascending order");
  for (int i = 1; i < c.num_inputs(); ++i) {
    HR_REQUIRE(c.input(i).rank() <= 1 && c.input(i).num_elements() <= 1,
               "a default must be a scalar, or a vector of one value or none, but one has shape ", c.input(i));
  }
  return c.input(0);
}

const RegisteredOp kDecodeCsv = Op("DecodeCSV", "records: string, record_defaults: OUT_TYPE... -> output: OUT_TYPE...")
                                    .With(ListsTypes("OUT_TYPE", kIndexTypes | DTypeSet{kFloat, kDouble, kString}))
                                    .Optional("field_delim", ",")
                                    .Optional("use_quote_delim", true)
                                    .Optional("na_value", "")
                                    .Optional("select_cols", Ints())
                                    .ShapeRule(CsvShape)
                                    .Cpu([](PrepareContext& c) -> Kernel { return CsvDecoder(c); })
                                    .NoGradient();

absl::StatusOr<Kernel> PrepareParseTensor(PrepareContext& c) {
  return [dtype = c.output_type()](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Tensor tensor, ParseTensorProto(*run.input<std::string>(0)));
    HR_REQUIRE(tensor.dtype() == dtype, "the tensor is ", tensor.dtype(), ", but ", dtype, " is expected");
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, dtype, tensor.shape()));
    CopyElements(dtype, tensor.raw(), run.output(), tensor.num_elements());
    return absl::OkStatus();
  };
}

const RegisteredOp kParseTensor = Op("ParseTensor", "serialized: string -> output: out_type")
                                      .Type("out_type", kAllTypes | kQuantized)
                                      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                        HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
                                        return Shape::Unknown();
                                      })
                                      .Cpu(PrepareParseTensor);

absl::StatusOr<Kernel> PrepareSerializeTensor(PrepareContext& c) {
  return [dtype = c.input_type(0), shape = c.input(0)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(*run.output<std::string>(), SerializeTensorProto(Tensor::Borrow(dtype, shape, run.input(0))));
    return absl::OkStatus();
  };
}

const RegisteredOp kSerializeTensor = Op("SerializeTensor", "tensor: T -> serialized: string")
                                          .Type("T", kAllTypes | kQuantized)
                                          .ShapeRule([](ShapeContext&) { return Shape(); })
                                          .Cpu(PrepareSerializeTensor);

}  // namespace
}  // namespace hr::ops
