#include "absl/container/flat_hash_set.h"
#include "core/elements.h"
#include "graph/op_record.h"
#include "graph/subgraph.h"

namespace hr {
namespace {

// Larger constants are equal only if they are the same memory: hashing all the weights would slow the first run.
constexpr int64_t kLargestCompared = 256;

template <class T>
constexpr bool kEqualsOnlyItself = std::is_same_v<T, internal::ShortTensor> ||
                                   std::is_same_v<T, internal::Attachment> || std::is_same_v<T, internal::OpaqueAttr>;

size_t HashAttr(const Attr& attr) {
  return std::visit(
      []<class T>(const T& value) -> size_t {
        if constexpr (std::is_same_v<T, Tensor>) {
          return value.num_bytes() > kLargestCompared ? absl::HashOf(value.raw()) : HashElements(value);
        } else if constexpr (kEqualsOnlyItself<T>) {
          return absl::HashOf(&value);
        } else {
          return absl::HashOf(value);
        }
      },
      attr);
}

bool SameAttr(const Attr& a, const Attr& b) {
  return a.index() == b.index() &&
         std::visit(
             [&]<class T>(const T& value) {
               const T& other = std::get<T>(b);
               if constexpr (std::is_same_v<T, Tensor>) {
                 return (value.num_bytes() <= kLargestCompared || value.raw() == other.raw()) &&
                        Identical(value, other);
               } else if constexpr (kEqualsOnlyItself<T>) {
                 return &value == &other;
               } else {
                 return value == other;
               }
             },
             a);
}

struct HashNode {
  size_t operator()(const Node* node) const {
    size_t hash = absl::HashOf(OpOf(*node), node->inputs());
    for (const auto& [name, attr] : AttrsOf(*node)) hash = absl::HashOf(hash, HashAttr(attr));
    return hash;
  }
};

struct SameNode {
  bool operator()(const Node* a, const Node* b) const {
    return OpOf(*a) == OpOf(*b) && a->inputs() == b->inputs() &&
           std::ranges::equal(AttrsOf(*a), AttrsOf(*b), [](const auto& x, const auto& y) {
             return x.first == y.first && SameAttr(x.second, y.second);
           });
  }
};

}  // namespace

absl::StatusOr<Subgraph> MergeDuplicates(const Subgraph& from) {
  absl::flat_hash_set<const Node*, HashNode, SameNode> seen;
  return Transform(from, [&](const Node& node, Values inputs, Subgraph& to) -> absl::StatusOr<Values> {
    const Node& copy = to.Add(CopySpec(node, std::move(inputs)), node);
    HR_RETURN_IF_ERROR(copy.status());
    if (OpOf(copy)->stateful) return OutputsOf(copy);
    const auto [first, is_new] = seen.insert(&copy);
    if (!is_new) to.nodes.pop_back();
    return OutputsOf(**first);
  });
}

}  // namespace hr
