#include "session/made_up_feeds.h"

#include <random>

#include "core/dispatch.h"
#include "core/elements.h"

namespace hr {
namespace {

constexpr int64_t kUsualSize = 32;

// What an open last axis may have to be. The first weights and the first Reshape usually tell.
Ints LikelyDepths(absl::Span<const Node* const> nodes) {
  constexpr size_t kMostTried = 24;
  Ints depths = {kUsualSize, 1};
  for (const Node* node : nodes) {
    if (node->num_outputs() != 1 || !InfoOf(node->output()).has_value()) continue;
    const Tensor& constant = InfoOf(node->output()).value;
    Ints sizes = constant.shape().sizes();
    if (kIndexTypes.contains(constant.dtype()) && constant.shape().rank() == 1) {
      Dim product = 1;
      for (const int64_t size : ToInts(constant)) product = product * std::max<int64_t>(size, 1);
      sizes = {product.size()};
    }
    for (const int64_t size : sizes) {
      if (depths.size() < kMostTried && std::ranges::count(depths, size) == 0) depths.push_back(size);
    }
  }
  return depths;
}

// The ways to complete a shape, most likely first.
std::vector<Shape> Completions(const Shape& declared, const Ints& depths) {
  std::vector<Shape> shapes;
  for (const int rank : declared.has_rank() ? Ints{declared.rank()} : Ints{0, 2, 4, 3, 1, 5}) {
    Ints tried = rank >= 4 ? Ints{3, 1} : Ints();  // an image's channels
    tried.insert(tried.end(), depths.begin(), depths.end());
    for (const int64_t depth : tried) {
      Shape shape;
      for (int axis = 0; axis < rank; ++axis) {
        const int64_t first = depth == kUsualSize || rank > 1 ? 1 : depth;
        shape.Append(declared.dim(axis).Or(axis == 0 ? first : axis + 1 == rank ? depth : kUsualSize));
      }
      if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
    }
  }
  return shapes;
}

// Gives each named axis of a feed the size that the name has in the first other that is complete, or else in this one.
void AgreeOnNames(absl::Span<const FeedSpec> all, const FeedSpec& feed, Shape& shape) {
  const Shape& declared = feed.value.shape();
  for (int axis = 0; declared.has_names() && axis < declared.rank(); ++axis) {
    const auto take_from = [&](const Shape& names, const Shape& sizes) {
      for (int other = 0; sizes.known() && other < std::min(names.rank(), sizes.rank()); ++other) {
        if (!names.dim(other).named() || names.dim(other).name() != declared.dim(axis).name()) continue;
        shape.Set(axis, sizes[other]);
        return true;
      }
      return false;
    };
    if (std::ranges::none_of(
            all, [&](const FeedSpec& other) { return &other != &feed && take_from(other.value.shape(), other.shape); }))
      take_from(declared, shape);
  }
}

// Floats are uniform in [0, 1). Integers, which are mostly indices, are 0 or 1.
absl::StatusOr<Tensor> RandomTensor(DType dtype, const Shape& shape, std::mt19937& random) {
  if (dtype == kString) return Tensor::Allocate(kString, shape);
  HR_REQUIRE(kAllTypes.contains(dtype) || kQuantized.contains(dtype), "a value of ", dtype, " cannot be made up");
  HR_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(kFloat, shape));
  const bool inexact = kInexact.contains(dtype);
  for (float& x : tensor.values<float>()) {
    x = inexact ? static_cast<float>(random() >> 8) * 0x1p-24f : static_cast<float>(random() % 2);
  }
  return Convert(tensor, dtype);
}

}  // namespace

void CompleteShapes(std::vector<FeedSpec>& specs, size_t given, absl::Span<const Value> fetches,
                    absl::Span<const Node* const> targets) {
  Values fed;
  for (const FeedSpec& spec : specs) fed.push_back(spec.value);
  // Each open shape in turn takes the first completion that the shape rules accept. If none is, the run will say why.
  const auto accepted = [&] { return Prune(specs, fetches, targets).ok(); };
  bool hopeful = accepted();
  const Ints depths = LikelyDepths(NeededNodes(fed, fetches, targets));
  for (FeedSpec& spec : absl::MakeSpan(specs).subspan(given)) {
    std::vector<Shape> shapes = Completions(spec.shape, depths);
    for (Shape& shape : shapes) AgreeOnNames(specs, spec, shape);
    if (hopeful && shapes.size() > 1) {
      hopeful = std::ranges::any_of(shapes, [&](const Shape& shape) { return spec.shape = shape, accepted(); });
    }
    if (!hopeful || shapes.size() == 1) spec.shape = shapes[0];
  }
}

absl::StatusOr<std::vector<Tensor>> MakeUpFeeds(std::vector<FeedSpec> specs, size_t given,
                                                absl::Span<const Value> fetches,
                                                absl::Span<const Node* const> targets) {
  CompleteShapes(specs, given, fetches, targets);
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same command gives the same answer
  std::vector<Tensor> tensors;
  for (const FeedSpec& spec : absl::MakeSpan(specs).subspan(given)) {
    absl::StatusOr<Tensor> tensor = RandomTensor(spec.dtype, spec.shape, random);
    HR_RETURN_IF_ERROR(Blame(*spec.value.node, tensor.status()));
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

}  // namespace hr
