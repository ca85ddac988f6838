#include "session/feeds.h"

#include <map>

namespace hr {

absl::Status CheckFeeds(const Graph& graph, const Values& fed, FeedReader feed) {
  const auto lock = GraphEditor::LockToRead(graph);
  std::map<std::string_view, std::pair<int, int64_t>> named;  // the first feed that has it, and its size there
  for (int i = 0; i < fed.size(); ++i) {
    const Value value = fed[i];
    const Tensor& tensor = feed(i);
    HR_REQUIRE(tensor, "Cannot feed '", value.name(), "': the Tensor holds nothing");
    HR_REQUIRE(value.dtype() == kUnknownType || value.dtype() == tensor.dtype(), "Cannot feed a value of type ",
               tensor.dtype(), " to '", value.name(), "', which has type ", value.dtype());
    HR_REQUIRE(value.shape().CouldBe(tensor.shape()), "Cannot feed a value of shape ", tensor.shape(), " to '",
               value.name(), "', which has shape ", value.shape());
    for (int axis = 0; value.shape().has_names() && axis < value.shape().rank(); ++axis) {
      const std::string_view name = value.shape().dim(axis).name();
      if (name.empty()) continue;
      const auto [first, size] = named.try_emplace(name, i, tensor.shape()[axis]).first->second;
      const auto described = [&](int place) {
        return absl::StrCat(" in '", fed[place].name(), "', whose ", fed[place].shape(), " is fed ",
                            feed(place).shape());
      };
      HR_REQUIRE(size == tensor.shape()[axis], "The feeds disagree about '", name, "': it is ", size, described(first),
                 ", but ", tensor.shape()[axis], described(i));
    }
  }
  return absl::OkStatus();
}

}  // namespace hr
