// The diagonals and bands of matrices. The first versions of these ops know only the main diagonal. The later ones take
// a band of diagonals, which they pack as rows of one length, the highest first.
#include <algorithm>

#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// Diagonal 0 is the main one, and those above it are positive.
struct Band {
  int64_t low = 0;
  int64_t high = 0;

  int64_t count() const { return high - low + 1; }
  int packed_rank() const { return low == high ? 1 : 2; }
  int64_t Longest(int64_t rows, int64_t columns) const {
    return std::max<int64_t>(0, std::min(rows + std::min<int64_t>(high, 0), columns - std::max<int64_t>(low, 0)));
  }
};

// The band that an input names, if the op has that input. Nothing if it is not known yet.
absl::StatusOr<std::optional<Band>> BandInput(const NodeContext& c, int input) {
  if (c.num_inputs() <= input) return Band();
  const Shape& shape = c.input(input);
  HR_REQUIRE(shape.CouldBe({}) || shape.CouldBe({1}) || shape.CouldBe({2}),
             "'k' must hold one or two numbers, but has shape ", shape);
  const std::optional<Ints> k = c.ints(input);
  if (!k) return std::nullopt;
  HR_REQUIRE(k->front() <= k->back(), "'k' must name the lower diagonal first, but is ", c.value(input)->Preview());
  return Band{k->front(), k->back()};
}

Band KnownBand(const NodeContext& c, int input) { return BandInput(c, input).value().value_or(Band()); }

absl::StatusOr<Shape> PackedShape(const Shape& matrices, const Band& band) {
  const Dim rows = matrices.dim(-2), columns = matrices.dim(-1);
  HR_REQUIRE((band.low >= 0 || !rows.known() || -band.low < rows.size()) &&
                 (band.high <= 0 || !columns.known() || band.high < columns.size()),
             "matrices of shape ", matrices, " do not have the diagonals from ", band.low, " to ", band.high);
  Shape shape = matrices.Sub(0, -2);
  if (band.count() > 1) shape.Append(band.count());
  return shape.Append(rows.known() && columns.known() ? band.Longest(rows.size(), columns.size()) : -1);
}

// Calls `fn(sizes, in_matrices, in_packed)` for each diagonal of the band.
void EachDiagonal(const Node& node, const Shape& matrices, const Band& band,
                  absl::FunctionRef<void(const Ints&, const Strided&, const Strided&)> fn) {
  const std::string align = node.op_name().ends_with("V3") ? node.attr<std::string>("align") : "LEFT_LEFT";
  const int64_t rows = matrices[-2], columns = matrices[-1], longest = band.Longest(rows, columns);
  if (longest == 0) return;  // a band may have billions of empty diagonals
  const int64_t batch = matrices.Sub(0, -2).num_elements();
  for (int64_t k = band.low; k <= band.high; ++k) {
    const int64_t length = Band{k, k}.Longest(rows, columns);
    const bool left = k >= 0 ? align.starts_with("LEFT") : align.ends_with("LEFT");
    fn({batch, length}, {{rows * columns, columns + 1}, k >= 0 ? k : -k * columns},
       {{band.count() * longest, 1}, (band.high - k) * longest + (left ? 0 : longest - length)});
  }
}

// Fills the output with the last input if the op has a padding value, and otherwise with zeros.
Copies Padded(PrepareContext& c) {
  Copies copies(c);
  copies.Add(c.num_inputs() > 1 ? c.num_inputs() - 1 : Copies::kZero, 0, {c.output().num_elements()}, {{0}}, {{1}});
  return copies;
}

// The op of the same version as this node, with the same alignment.
Value Sibling(const GradContext& g, std::string_view op, Operands inputs, const Operands& later_inputs) {
  const std::string& name = g.node().op_name();
  const std::string_view version = name.ends_with("V3") ? "V3" : name.ends_with("V2") ? "V2" : "";
  if (!version.empty()) inputs.insert(inputs.end(), later_inputs.begin(), later_inputs.end());
  return Build(absl::StrCat(op, version), inputs, AttrsNamed(g.node(), {"align"}));
}

// Adds the gradient of the padding value, if there is one, to that of input 0.
Grads WithPadding(const GradContext& g, Value dx) {
  Grads grads(g.num_inputs());
  grads[0] = dx;
  if (g.num_inputs() == 1 || !g.needs(g.num_inputs() - 1)) return grads;
  Operands inputs = g.node().inputs();
  inputs.front() = ZerosLike(g.input(0));
  inputs.back() = 1;
  grads.back() = FillGradient(g.dy(), Build(g.node().op_name(), inputs, AttrsNamed(g.node(), {"align"})), g.input(-1));
  return grads;
}

// The input `k`, or for the first versions a stand-in that Sibling drops.
Operand BandOperand(const GradContext& g, int input) {
  return input < g.num_inputs() ? Operand(g.input(input)) : Operand(0);
}

void Aligns(Op& op) { op.Choice("align", {"RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"}); }

absl::StatusOr<Shape> MatrixDiagShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const std::optional<Band> band, BandInput(c, 1));
  std::optional<int64_t> rows = -1, columns = -1;  // -1 leaves a size open
  if (c.num_inputs() > 1) {
    HR_ASSIGN_OR_RETURN(rows, ScalarInput(c, 2));
    HR_ASSIGN_OR_RETURN(columns, ScalarInput(c, 3));
    HR_RETURN_IF_ERROR(c.RequireRank(4, 0));
  }
  const Shape& packed = c.input(0);
  if (!band) return Shape::Unknown();
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, band->packed_rank()));
  HR_REQUIRE(band->count() == 1 || packed.dim(-2).CouldBe(band->count()), "shape ", packed, " does not hold ",
             band->count(), " diagonals");
  Shape shape = packed.Sub(0, -band->packed_rank());
  if (c.num_inputs() == 1 && packed.dim(-1).named()) return shape.Append(packed.dim(-1)).Append(packed.dim(-1));
  if (!rows || !columns || !packed.dim(-1).known()) return shape.Append(rows.value_or(-1)).Append(columns.value_or(-1));
  const int64_t least_rows = packed[-1] - std::min<int64_t>(band->high, 0),
                least_columns = packed[-1] + std::max<int64_t>(band->low, 0);
  if (*rows == -1 && *columns == -1) rows = columns = std::max(least_rows, least_columns);
  const int64_t height = *rows == -1 ? least_rows : *rows, width = *columns == -1 ? least_columns : *columns;
  HR_REQUIRE(std::min(height - least_rows, width - least_columns) == 0, "diagonals of shape ", packed,
             " do not fit matrices of ", height, " by ", width);
  return shape.Append(height).Append(width);
}

absl::StatusOr<Kernel> PrepareMatrixDiag(PrepareContext& c) {
  Copies copies = Padded(c);
  EachDiagonal(c.node(), c.output(), KnownBand(c, 1),
               [&](auto& sizes, auto& matrices, auto& packed) { copies.Add(0, 0, sizes, packed, matrices); });
  return copies.Finish();
}

Op MatrixDiag(std::string_view name, std::string_view later_inputs = "") {
  return Op(name, absl::StrCat("diagonal: T", later_inputs, " -> output: T"))
      .ShapeRule(MatrixDiagShape)
      .With(RunsOnGpu)
      .Cpu(PrepareMatrixDiag)
      .Gradient([](const GradContext& g) {
        return WithPadding(g, Sibling(g, "MatrixDiagPart", {g.dy()}, {BandOperand(g, 1), 0}));
      });
}

Op BandedMatrixDiag(std::string_view name) {
  return MatrixDiag(name, ", k: int32, num_rows: int32, num_cols: int32, padding_value: T")
      .DecidedBy({"k", "num_rows", "num_cols"});
}

const RegisteredOp kMatrixDiag = MatrixDiag("MatrixDiag");
const RegisteredOp kMatrixDiagV2 = BandedMatrixDiag("MatrixDiagV2");
const RegisteredOp kMatrixDiagV3 = BandedMatrixDiag("MatrixDiagV3").With(Aligns);

absl::StatusOr<Shape> MatrixDiagPartShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  if (c.num_inputs() > 1) HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  HR_ASSIGN_OR_RETURN(const std::optional<Band> band, BandInput(c, 1));
  return band ? PackedShape(c.input(0), *band) : Shape::Unknown();
}

absl::StatusOr<Kernel> PrepareMatrixDiagPart(PrepareContext& c) {
  Copies copies = Padded(c);
  EachDiagonal(c.node(), c.input(0), KnownBand(c, 1),
               [&](auto& sizes, auto& matrices, auto& packed) { copies.Add(0, 0, sizes, matrices, packed); });
  return copies.Finish();
}

Op MatrixDiagPart(std::string_view name, std::string_view later_inputs = "") {
  return Op(name, absl::StrCat("input: T", later_inputs, " -> diagonal: T"))
      .ShapeRule(MatrixDiagPartShape)
      .With(RunsOnGpu)
      .Cpu(PrepareMatrixDiagPart)
      .Gradient([](const GradContext& g) {
        return WithPadding(g, Sibling(g, "MatrixSetDiag", {ZerosLike(g.input(0)), g.dy()}, {BandOperand(g, 1)}));
      });
}

Op BandedMatrixDiagPart(std::string_view name) {
  return MatrixDiagPart(name, ", k: int32, padding_value: T").DecidedBy({"k"});
}

const RegisteredOp kMatrixDiagPart = MatrixDiagPart("MatrixDiagPart");
const RegisteredOp kMatrixDiagPartV2 = BandedMatrixDiagPart("MatrixDiagPartV2");
const RegisteredOp kMatrixDiagPartV3 = BandedMatrixDiagPart("MatrixDiagPartV3").With(Aligns);

absl::StatusOr<Shape> MatrixSetDiagShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  HR_ASSIGN_OR_RETURN(const std::optional<Band> band, BandInput(c, 2));
  if (!band) return c.input(0);
  HR_ASSIGN_OR_RETURN(const Shape packed, PackedShape(c.input(0), *band));
  HR_REQUIRE(packed.CouldBe(c.input(1)), "'diagonal' must have shape ", packed, " for matrices of shape ", c.input(0),
             ", but has shape ", c.input(1));
  return c.input(0);
}

absl::StatusOr<Kernel> PrepareMatrixSetDiag(PrepareContext& c) {
  Copies copies(c);
  copies.Add(0, 0, {c.output().num_elements()}, {{1}}, {{1}});
  EachDiagonal(c.node(), c.output(), KnownBand(c, 2),
               [&](auto& sizes, auto& matrices, auto& packed) { copies.Add(1, 0, sizes, packed, matrices); });
  return copies.Finish();
}

Op MatrixSetDiag(std::string_view name, std::string_view later_inputs = "") {
  return Op(name, absl::StrCat("input: T, diagonal: T", later_inputs, " -> output: T"))
      .ShapeRule(MatrixSetDiagShape)
      .With(RunsOnGpu)
      .Cpu(PrepareMatrixSetDiag)
      .Gradient([](const GradContext& g) {
        return Grads{Sibling(g, "MatrixSetDiag", {g.dy(), ZerosLike(g.input(1))}, {BandOperand(g, 2)}),
                     Sibling(g, "MatrixDiagPart", {g.dy()}, {BandOperand(g, 2), 0})};
      });
}

const RegisteredOp kMatrixSetDiag = MatrixSetDiag("MatrixSetDiag");
const RegisteredOp kMatrixSetDiagV2 = MatrixSetDiag("MatrixSetDiagV2", ", k: int32").DecidedBy({"k"});
const RegisteredOp kMatrixSetDiagV3 = MatrixSetDiag("MatrixSetDiagV3", ", k: int32").DecidedBy({"k"}).With(Aligns);

// These two see a tensor of shape [a, b, a, b] as one square matrix.
const RegisteredOp kDiag = Op("Diag", "diagonal: T -> output: T")
                               .Type("T", kNumbers)
                               .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                 HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
                                 return Shape(c.input(0)).Append(c.input(0));
                               })
                               .Cpu([](PrepareContext& c) {
                                 const int64_t count = c.input(0).num_elements();
                                 return Padded(c).Add(0, 0, {count}, {{1}}, {{count + 1}}).Finish();
                               })
                               .Gradient([](const GradContext& g) { return Grads{Build("DiagPart", {g.dy()})}; });

absl::StatusOr<Shape> DiagPartShape(ShapeContext& c) {
  const Shape& input = c.input(0);
  if (!input.has_rank()) return input;
  const std::optional<Shape> half = Merge(input.Sub(0, input.rank() / 2), input.Sub(input.rank() / 2));
  HR_REQUIRE(half && input.rank() > 0, "shape ", input, " does not consist of two equal halves");
  return *half;
}

const RegisteredOp kDiagPart = Op("DiagPart", "input: T -> diagonal: T")
                                   .Type("T", kNumbers)
                                   .ShapeRule(DiagPartShape)
                                   .Cpu([](PrepareContext& c) {
                                     const int64_t count = c.output().num_elements();
                                     return Copies(c).Gather(0, 0, {count}, {{count + 1}}).Finish();
                                   })
                                   .Gradient([](const GradContext& g) { return Grads{Build("Diag", {g.dy()})}; });

absl::StatusOr<Shape> BandPartShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  return c.input(0);
}

// A negative number of diagonals keeps the whole triangle.
absl::StatusOr<Kernel> PrepareBandPart(PrepareContext& c) {
  const int64_t rows = c.output()[-2], columns = c.output()[-1];
  const auto reach = [&](int input, int64_t most) {
    const int64_t count = KnownInts(c, input)[0];
    return count < 0 ? most : std::min(count, most);
  };
  return [=, lower = reach(1, rows), upper = reach(2, columns), count = c.output().num_elements(),
          dtype = c.output_type()](RunContext& run) {
    FillElements(dtype, nullptr, run.output(), count);
    for (int64_t row = 0; row < count / columns; ++row) {
      const int64_t first = std::max<int64_t>(0, row % rows - lower), end = std::min(columns, row % rows + upper + 1);
      const int64_t offset = (row * columns + first) * SizeOf(dtype);
      if (first < end) CopyElements(dtype, run.input<char>(0) + offset, run.output<char>() + offset, end - first);
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kMatrixBandPart = Op("MatrixBandPart", "input: T, num_lower: Tindex, num_upper: Tindex -> band: T")
                                         .Type("Tindex", kIndexTypes, kInt64)
                                         .DecidedBy({"num_lower", "num_upper"})
                                         .ShapeRule(BandPartShape)
                                         .Cpu(PrepareBandPart)
                                         .Gradient([](const GradContext& g) {
                                           return Grads{Build("MatrixBandPart", {g.dy(), g.input(1), g.input(2)})};
                                         });

}  // namespace
}  // namespace hr::ops
