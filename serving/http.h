// An HTTP/1.1 server that knows nothing of routes. It answers for itself where a client is malformed, too large, too
// slow, or has waited too long.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "core/status.h"
#include "serving/caller.h"
#include "serving/options.h"

namespace hr::serving {

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* content_type = "application/json";
  std::vector<std::pair<const char*, const char*>> headers;
};

// Its body is {"error": message}.
HttpResponse HttpError(int status, std::string_view message);

// For a request whose deadline has passed.
HttpResponse HttpTimeout(const Options& options);

struct HttpExchange {
  std::string method;
  std::string target;
  std::string encoding;  // of the body
  std::string origin;
  std::string body;
  Caller caller;
  // Call it once, on any thread.
  absl::AnyInvocable<void(HttpResponse)> respond;
};

// Thread-safe. Once it has started, it must last as long as the process.
class HttpServer {
 public:
  // It may take its time, on as many as all but one of the server's threads.
  using Handler = std::function<void(std::shared_ptr<HttpExchange>)>;

  HttpServer(const Options& options, Handler handler);
  ~HttpServer();

  absl::Status Start(const std::string& address, int port, int threads);
  // Stops listening, and closes each connection once it is idle.
  void Drain();
  bool IsDrained() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace hr::serving
