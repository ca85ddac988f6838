#include "ops/equation.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace hr::ops {
namespace {

absl::StatusOr<std::string> ParseTerm(std::string_view text) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits("...", 1));
  HR_REQUIRE(std::ranges::all_of(sides.first + sides.second, absl::ascii_isalpha), "the term '", text,
             "' may hold only letters and one ellipsis");
  return absl::StrReplaceAll(text, {{"...", "."}});
}

}  // namespace

absl::StatusOr<Equation> Equation::Parse(std::string_view text) {
  const std::vector<std::string> sides = absl::StrSplit(absl::StrReplaceAll(text, {{" ", ""}}), "->");
  HR_REQUIRE(sides.size() == 2, "the equation '", text, "' must have one '->'");
  Equation equation;
  for (const std::string_view term : absl::StrSplit(sides[0], ',')) {
    HR_ASSIGN_OR_RETURN(equation.inputs.emplace_back(), ParseTerm(term));
  }
  HR_REQUIRE(equation.inputs.size() <= 2, "the equation '", text, "' must have one or two operands");
  HR_ASSIGN_OR_RETURN(equation.output, ParseTerm(sides[1]));
  for (const char label : Distinct(equation.output)) {
    HR_REQUIRE(Holds(sides[0], label), "in '", text, "', the label '", std::string(1, label),
               "' must be among those of the operands");
  }
  return equation;
}

std::string Equation::ToString() const {
  return absl::StrReplaceAll(absl::StrCat(absl::StrJoin(inputs, ","), "->", output), {{".", "..."}});
}

absl::StatusOr<LabelSizes> LabelSizes::Of(const Equation& equation, const std::vector<Shape>& shapes) {
  LabelSizes sizes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string& term = equation.inputs[i];
    const Shape& shape = shapes[i];
    const bool open = Holds(term, kEllipsis);
    const int length = static_cast<int>(term.size()), split = open ? static_cast<int>(term.find(kEllipsis)) : length;
    HR_REQUIRE(!shape.has_rank() || (open ? shape.rank() >= length - 1 : shape.rank() == length), "operand ", i,
               " of '", equation.ToString(), "' cannot have the shape ", shape);
    for (int place = 0; place < length; ++place) {
      if (place == split) continue;
      const Dim size = shape.dim(place < split ? place : place - length);
      Dim& known = sizes.named[term[place]];
      HR_REQUIRE(known.CouldBe(size), "in '", equation.ToString(), "', the label '", term.substr(place, 1),
                 "' has the sizes ", known, " and ", size);
      known = known.Or(size);
    }
    const Shape unnamed = !open              ? Shape()
                          : shape.has_rank() ? shape.Sub(split, split + shape.rank() - length + 1)
                                             : shape;
    const std::optional<Shape> wider = Broadcast(sizes.broadcast, unnamed);
    HR_REQUIRE(wider, "the ellipses stand for ", sizes.broadcast, " and ", unnamed,
               ", which cannot be broadcast together");
    sizes.ellipses.push_back(unnamed);
    sizes.broadcast = *wider;
  }
  HR_REQUIRE(sizes.broadcast.rank() <= 0 || Holds(equation.output, kEllipsis), "the output of '", equation.ToString(),
             "' needs an ellipsis, for the axes ", sizes.broadcast);
  return sizes;
}

Shape LabelSizes::Spell(std::string_view term) const {
  Shape shape;
  for (const char label : term) shape.Append(label == kEllipsis ? broadcast : Shape({named.at(label)}));
  return shape;
}

std::string Distinct(std::string_view term) {
  std::string labels;
  for (const char label : term) {
    if (label != kEllipsis && !Holds(labels, label)) labels += label;
  }
  return labels;
}

char UnusedLabel(std::string_view term) {
  char label = 'A';
  while (label <= 'z' && (!absl::ascii_isalpha(label) || Holds(term, label))) ++label;
  return label;
}

}  // namespace hr::ops
