#include "core/hosts.h"

#include <netdb.h>

#include <algorithm>
#include <array>

#include "absl/strings/strip.h"

namespace hr {

absl::StatusOr<std::vector<std::string>> AddressesOf(std::string_view host) {
  const std::string bare(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error = getaddrinfo(bare.c_str(), nullptr, &hints, &list);
  HR_REQUIRE(error == 0, "Cannot find the host '", host, "': ", gai_strerror(error));
  std::vector<std::string> addresses;
  for (const addrinfo* item = list; item != nullptr; item = item->ai_next) {
    std::array<char, NI_MAXHOST> text = {};
    getnameinfo(item->ai_addr, item->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    addresses.emplace_back(text.data());
  }
  freeaddrinfo(list);
  std::ranges::stable_partition(addresses,
                                [](const std::string& address) { return address.find(':') == address.npos; });
  return addresses;
}

bool IsLoopback(std::string_view address) {
  return address == "::1" || absl::StripPrefix(address, "::ffff:").starts_with("127.");
}

}  // namespace hr
