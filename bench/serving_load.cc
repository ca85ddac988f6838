// Clients of a server on loopback, which ask again as soon as they are answered. They share the server's cores, so they
// speak HTTP/2 through nghttp2, which costs a fraction of what a gRPC client does. Over REST each needs a connection.
//
// usage: serving_load grpc|rest PORT PATH BODY_FILE CLIENTS CONNECTIONS SECONDS
// It prints the answers per second, and the median and the 99th percentile of their seconds. Any error ends it.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

void Require(bool condition, std::string_view otherwise) {
  if (condition) return;
  std::cerr << "serving_load: " << otherwise << "\n";
  std::exit(1);
}

// When the requests that have just been answered were sent.
using Answered = std::vector<Clock::time_point>;

class Connection {
 public:
  explicit Connection(int port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    Require(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "cannot connect");
    const int yes = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  }
  virtual ~Connection() { close(socket_); }

  int file() const { return socket_; }
  virtual void Ask(size_t requests) = 0;
  virtual Answered Receive(std::string_view bytes) = 0;

 protected:
  void Send(std::string_view bytes) const {
    Require(bytes.empty() || write(socket_, bytes.data(), bytes.size()) == std::ssize(bytes), "cannot send");
  }

 private:
  int socket_;
};

class RestConnection : public Connection {
 public:
  RestConnection(int port, const std::string& path, const std::string& body)
      : Connection(port),
        request_("POST " + path + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: " +
                 std::to_string(body.size()) + "\r\n\r\n" + body) {}

  void Ask(size_t requests) override {
    Require(requests <= 1, "REST takes one client for each connection");
    if (requests == 0) return;
    answer_.clear();
    asked_ = Clock::now();
    Send(request_);
  }

  Answered Receive(std::string_view bytes) override {
    answer_ += bytes;
    const size_t head = answer_.find("\r\n\r\n");
    if (head == answer_.npos) return {};
    const size_t length = answer_.find("ength: ");
    Require(answer_.starts_with("HTTP/1.1 200") && length < head, answer_);
    return answer_.size() >= head + 4 + std::stoul(answer_.substr(length + 7, 12)) ? Answered{asked_} : Answered();
  }

 private:
  std::string request_, answer_;
  Clock::time_point asked_;
};

class GrpcConnection : public Connection {
 public:
  GrpcConnection(int port, std::string path, const std::string& body) : Connection(port), path_(std::move(path)) {
    const uint32_t size = htonl(body.size());
    message_ = '\0' + std::string(reinterpret_cast<const char*>(&size), sizeof size) + body;
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_client_new(&session_, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
  }
  ~GrpcConnection() override { nghttp2_session_del(session_); }

  void Ask(size_t requests) override {
    const auto field = [](std::string_view name, std::string_view value) {
      const auto bytes = [](std::string_view text) {
        return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
      };
      return nghttp2_nv{bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
    };
    const std::array fields = {field(":method", "POST"),
                               field(":scheme", "http"),
                               field(":path", path_),
                               field(":authority", "localhost"),
                               field("content-type", "application/grpc"),
                               field("te", "trailers")};
    const nghttp2_data_provider2 body = {{}, OnBodyWanted};
    for (size_t i = 0; i < requests; ++i) {
      const int32_t stream = nghttp2_submit_request2(session_, nullptr, fields.data(), fields.size(), &body, nullptr);
      Require(stream > 0, "cannot ask");
      calls_[stream] = {Clock::now(), message_};
    }
    std::string frames;
    const uint8_t* bytes = nullptr;
    for (nghttp2_ssize count = 0; (count = nghttp2_session_mem_send2(session_, &bytes)) > 0;)
      frames.append(reinterpret_cast<const char*>(bytes), count);
    Send(frames);
  }

  Answered Receive(std::string_view bytes) override {
    Require(nghttp2_session_mem_recv2(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()) >= 0,
            "the server does not speak HTTP/2");
    return std::exchange(answered_, {});
  }

 private:
  struct Call {
    Clock::time_point asked;
    std::string_view unsent;
  };

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t, const uint8_t* value,
                      size_t, uint8_t, void* context) {
    if (std::string_view(reinterpret_cast<const char*>(name)) != "grpc-status") return 0;
    Require(value[0] == '0', std::string("a call failed with code ") + reinterpret_cast<const char*>(value));
    auto& self = *static_cast<GrpcConnection*>(context);
    self.answered_.push_back(self.calls_.extract(frame->hd.stream_id).mapped().asked);
    return 0;
  }

  static nghttp2_ssize OnBodyWanted(nghttp2_session*, int32_t stream, uint8_t* to, size_t room, uint32_t* flags,
                                    nghttp2_data_source*, void* context) {
    std::string_view& unsent = static_cast<GrpcConnection*>(context)->calls_[stream].unsent;
    const size_t count = unsent.copy(reinterpret_cast<char*>(to), room);
    unsent.remove_prefix(count);
    if (unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<nghttp2_ssize>(count);
  }

  nghttp2_session* session_ = nullptr;
  std::string path_, message_;
  std::map<int32_t, Call> calls_;  // by stream
  Answered answered_;
};

}  // namespace

int main(int argc, char** argv) {
  Require(argc == 8, "usage: serving_load grpc|rest PORT PATH BODY_FILE CLIENTS CONNECTIONS SECONDS");
  std::ifstream file(argv[4], std::ios::binary);
  const std::string body(std::istreambuf_iterator<char>(file), {});
  const int port = std::stoi(argv[2]), clients = std::stoi(argv[5]), events = epoll_create1(0);
  std::vector<std::unique_ptr<Connection>> connections(std::stoi(argv[6]));
  for (size_t i = 0; std::unique_ptr<Connection>& connection : connections) {
    if (std::string_view(argv[1]) == "grpc") {
      connection = std::make_unique<GrpcConnection>(port, argv[3], body);
    } else {
      connection = std::make_unique<RestConnection>(port, argv[3], body);
    }
    epoll_event readable = {EPOLLIN, {connection.get()}};
    epoll_ctl(events, EPOLL_CTL_ADD, connection->file(), &readable);
    connection->Ask((clients + i++) / connections.size());
  }

  // The first fifth warms the connections up, and is not counted.
  const std::chrono::duration<double> length(std::stod(argv[7]));
  const auto start = Clock::now() + length / 5, end = start + length;
  std::vector<double> seconds;
  std::array<epoll_event, 64> ready;
  std::vector<char> bytes(1 << 16);
  while (Clock::now() < end) {
    const int count = epoll_wait(events, ready.data(), ready.size(), 100);
    for (int i = 0; i < count; ++i) {
      Connection& connection = *static_cast<Connection*>(ready[i].data.ptr);
      const ssize_t size = read(connection.file(), bytes.data(), bytes.size());
      Require(size > 0, "the server has closed a connection");
      const Answered answered = connection.Receive({bytes.data(), static_cast<size_t>(size)});
      const Clock::time_point now = Clock::now();
      for (size_t k = 0; now > start && k < answered.size(); ++k)
        seconds.push_back(std::chrono::duration<double>(now - answered[k]).count());
      connection.Ask(answered.size());
    }
  }
  Require(!seconds.empty(), "nothing was answered");
  std::ranges::sort(seconds);
  std::cout << static_cast<double>(seconds.size()) / length.count() << " " << seconds[seconds.size() / 2] << " "
            << seconds[seconds.size() * 99 / 100] << "\n";
}
