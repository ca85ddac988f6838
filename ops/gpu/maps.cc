#include <algorithm>

#include "ops/gpu/primitives.h"

namespace hr::gpu {
namespace {

// Neighbouring axes are joined where every buffer runs along both or along neither.
void LayOut(Map& map, const Shape& shape, absl::Span<const Shape> shapes) {
  std::vector<bool> last;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (shape[axis] == 1) continue;
    std::vector<bool> spans;
    for (const Shape& own : shapes) spans.push_back(axis >= -own.rank() && own[axis] != 1);
    if (spans == last) {
      map.sizes.back() *= shape[axis];
      continue;
    }
    map.sizes.push_back(shape[axis]);
    for (size_t i = 0; i < spans.size(); ++i) map.buffers[i].spans.push_back(spans[i]);
    last = std::move(spans);
  }
  if (!map.sizes.empty()) return;
  map.sizes = {1};
  for (Map::Buffer& buffer : map.buffers) buffer.spans = {true};
}

absl::StatusOr<Kernel> PreparePointwise(PrepareContext& c) {
  Launches launches(c);
  AddProgram(launches);
  return launches.Finish();
}

const RegisteredInterpreter kMaps(PreparePointwise, /*for_gpu=*/true);

}  // namespace

void AddProgram(Launches& launches) {
  PrepareContext& c = launches.context();
  const Preparation& preparation = Preparation::Of(c);
  if (preparation.program == nullptr) return;
  // Buffer 0 is the output, and the others are the operands that the program reads.
  Map map = {.program = *preparation.program, .buffers = {{c.output_type()}}, .node = &c.node()};
  std::vector<Shape> shapes = {c.output()};
  std::vector<Arg> args = {Out()};
  std::vector<int> buffers(preparation.operands.size() + 1, -1);
  buffers.back() = 0;
  for (PointwiseProgram::Instruction& instruction : map.program.code) {
    if (instruction.fn != Fn::kOperand) continue;
    int& buffer = buffers[instruction.operand];
    if (buffer < 0) {
      buffer = static_cast<int>(map.buffers.size());
      map.buffers.push_back({instruction.dtype});
      shapes.push_back(preparation.operands[instruction.operand]->shape);
      args.push_back(In(instruction.operand));
    }
    instruction.operand = buffer;
  }
  map.stores = {{0, static_cast<int>(map.program.code.size()) - 1}};
  LayOut(map, c.output(), shapes);
  args.push_back(map.program.CanFail() ? kFault : kNull);
  launches.Add(map, std::move(args));
}

absl::StatusOr<LaunchList> PrepareOverwrite(PrepareContext& c) {
  const DType word = WordOf(SizeOf(c.input_type(1)));
  Map map = {.buffers = {{word, {true}}, {word, {true}}},
             .stores = {{0, 0}},
             .sizes = {c.input(1).num_elements()},
             .guarded = true};
  map.program.Operand(1, word);
  return Launches(c).Add(map, {Given(0), In(1), kGuard}).Build();
}

}  // namespace hr::gpu
