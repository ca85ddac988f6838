// The equations of Einsum, such as "...ij,jk->...ik".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/shape.h"
#include "core/status.h"

namespace hr::ops {

// In a parsed term, each letter labels one axis, and this stands for all the other axes.
inline constexpr char kEllipsis = '.';

struct Equation {
  // It must have one or two operands, and an output whose labels are found among theirs.
  static absl::StatusOr<Equation> Parse(std::string_view text);
  std::string ToString() const;

  std::vector<std::string> inputs;
  std::string output;
};

// What the operands' shapes say about the labels.
struct LabelSizes {
  // Fails if they contradict the equation or each other. Only the axes of an ellipsis are broadcast.
  static absl::StatusOr<LabelSizes> Of(const Equation& equation, const std::vector<Shape>& shapes);

  // The shape of a tensor with these labels.
  Shape Spell(std::string_view term) const;

  absl::flat_hash_map<char, Dim> named;
  std::vector<Shape> ellipses;  // of each operand
  Shape broadcast;              // of all ellipses together
};

inline bool Holds(std::string_view term, char label) { return term.find(label) != std::string_view::npos; }
// Each letter once, in order of appearance.
std::string Distinct(std::string_view term);
// A letter that the term lacks; if there is none, a character that no equation may hold.
char UnusedLabel(std::string_view term);

}  // namespace hr::ops
