#include "cli/random_feeds.h"

#include <iostream>

#include "graph/op_record.h"
#include "session/made_up_feeds.h"
#include "session/open_model.h"

namespace hr::cli {

std::vector<FeedSpec> WithMissingFeeds(absl::Span<const Feed> feeds, absl::Span<const Value> fetches,
                                       absl::Span<const Node* const> targets) {
  std::vector<FeedSpec> specs;
  const auto add = [&](Value value, const Tensor& tensor) {
    specs.push_back({value, tensor ? tensor.dtype() : value.dtype(), tensor ? tensor.shape() : value.shape()});
  };
  for (const auto& [where, tensor] : feeds) add(where.handle, tensor);
  for (const Node* node : NeededNodes(FedValues(feeds), fetches, targets)) {
    if (node->status().ok() && OpOf(*node)->must_be_fed) add(node->output(), Tensor());
  }
  return specs;
}

absl::Status AddRandomFeeds(absl::Span<const Value> fetches, absl::Span<const Node* const> targets,
                            std::vector<Feed>& feeds) {
  const std::vector<FeedSpec> specs = WithMissingFeeds(feeds, fetches, targets);
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, MakeUpFeeds(specs, feeds.size(), fetches, targets));
  for (const Tensor& tensor : tensors) {
    const Value value = specs[feeds.size()].value;
    std::cerr << absl::StrCat("headrace: feeding '", value.node->name(), "' a random ", tensor.dtype(), tensor.shape(),
                              "\n");
    feeds.push_back({value, tensor});
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
