#include "serving/address.h"

#include <netdb.h>
#include <sys/socket.h>

#include <memory>

#include "absl/strings/match.h"
#include "core/io/disk.h"

namespace hr::serving {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype([](addrinfo* list) { freeaddrinfo(list); })>;

absl::StatusOr<Addresses> Lookup(const std::string& host, int port) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &list);
  HR_REQUIRE(error == 0, "Cannot listen on the host '", host, "': ", gai_strerror(error));
  return Addresses(list);
}

}  // namespace

std::string WithPort(std::string_view address, int port) {
  return absl::StrContains(address, ':') ? absl::StrCat("[", address, "]:", port) : absl::StrCat(address, ":", port);
}

absl::Status CheckPort(const std::string& address, int port) {
  HR_ASSIGN_OR_RETURN(const Addresses list, Lookup(address, port));
  const OpenFile probe(socket(list->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (probe && setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
      bind(probe.get(), list->ai_addr, list->ai_addrlen) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, absl::StrCat("Cannot listen on ", WithPort(address, port)));
}

}  // namespace hr::serving
