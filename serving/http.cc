#include "serving/http.h"

#include <poll.h>

#include <atomic>
#include <boost/asio/defer.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "core/io/json.h"
#include "serving/address.h"
#include "serving/text.h"

namespace hr::serving {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Strand = asio::strand<asio::io_context::executor_type>;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Strand>;
using Parser = http::request_parser<http::string_body>;
using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr size_t kLargestHead = 64 << 10, kReadSize = 64 << 10, kFirstReadSize = 4 << 10;
constexpr auto kLongestIdle = std::chrono::minutes(10);
constexpr auto kTick = milliseconds(100);  // between looks at whether a client is still there
constexpr int64_t kSlowestBytesPerMs = 16;

class Connection;

}  // namespace

struct HttpServer::State {
  void Accept();

  const Options& options;
  Handler handler;
  asio::io_context io;
  asio::executor_work_guard<asio::io_context::executor_type> never_idle{io.get_executor()};
  asio::ip::tcp::acceptor acceptor{asio::make_strand(io)};
  asio::steady_timer pause{acceptor.get_executor()};

  std::atomic<bool> is_draining = false;
  std::mutex mutex;
  std::map<const Connection*, std::weak_ptr<Connection>> connections;
};

namespace {

// All its functions run on its strand.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(HttpServer::State& server, Socket socket)
      : server_(server), socket_(std::move(socket)), timer_(socket_.get_executor()) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    const std::lock_guard lock(server_.mutex);
    server_.connections.erase(this);
  }

  Strand strand() { return socket_.get_executor(); }

  void AwaitRequest() {
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kLargestHead);
    parser_->body_limit(server_.options.max_request_bytes);
    Enter(Phase::kIdle, server_.is_draining ? kTick : kLongestIdle);
    Parse();
  }

  // A request may be on its way, so an idle connection gets a moment more.
  void Drain() {
    if (phase_ == Phase::kIdle || phase_ == Phase::kClosing) Enter(phase_, kTick);
  }

 private:
  enum class Phase : uint8_t { kIdle, kReading, kWorking, kWriting, kClosing, kClosed };

  milliseconds Patience() const { return milliseconds(server_.options.client_timeout_in_ms); }

  void Enter(Phase phase, Clock::duration time) {
    phase_ = phase;
    since_ = Clock::now();
    moved_ = 0;
    SetAlarm(since_ + time);
  }

  // A client must not pause for long, nor be very slow on the whole.
  void CountProgress(size_t bytes) {
    moved_ += static_cast<int64_t>(bytes);
    SetAlarm(std::min(Clock::now(), since_ + milliseconds(moved_ / kSlowestBytesPerMs)) + Patience());
  }

  // Setting a timer takes a system call, so one that is due sooner is left to find out that it is early.
  void SetAlarm(Clock::time_point time) {
    alarm_ = time;
    if (is_timer_set_ && timer_.expiry() <= time) return;
    is_timer_set_ = true;
    timer_.expires_at(time);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (error || self->phase_ == Phase::kClosed) return;
      self->is_timer_set_ = false;
      Clock::now() < self->alarm_ ? self->SetAlarm(self->alarm_) : self->OnAlarm();
    });
  }

  void OnAlarm() {
    if (phase_ == Phase::kReading) {
      return Refuse(408, absl::StrCat("The request stalled, or came too slowly: the limit is ", Patience().count(),
                                      " ms (--client_timeout_in_ms)"));
    }
    pollfd gone = {.fd = socket_.native_handle(), .events = POLLRDHUP};
    if (phase_ != Phase::kWorking || poll(&gone, 1, 0) > 0) return Close();
    if (absl::Now() < exchange_->caller.deadline) return SetAlarm(Clock::now() + kTick);
    exchange_->caller.cancellation.Cancel();
    Respond(HttpTimeout(server_.options));
  }

  void Read() {
    if (std::exchange(is_reading_, true)) return;
    const auto room = buffer_.prepare(phase_ == Phase::kIdle ? kFirstReadSize : kReadSize);
    socket_.async_read_some(room, [self = shared_from_this()](error_code error, size_t bytes) {
      self->is_reading_ = false;
      self->buffer_.commit(bytes);
      if (self->phase_ == Phase::kWriting) return;  // a refusal, after which it reads on
      if (error && self->phase_ == Phase::kReading) return self->Refuse(400, "The request was cut short");
      if (error || self->phase_ == Phase::kClosed) return self->Close();
      if (self->phase_ == Phase::kClosing) {
        self->buffer_.clear();
        return self->Read();
      }
      if (self->phase_ == Phase::kReading) self->CountProgress(bytes);
      self->Parse();
    });
  }

  void Parse() {
    if (phase_ == Phase::kIdle && buffer_.size() > 0) Enter(Phase::kReading, Patience());
    while (buffer_.size() > 0 && !parser_->is_done()) {
      const bool had_head = parser_->is_header_done();
      error_code error;
      const absl::Status room = OrOutOfMemory([&] {
        buffer_.consume(parser_->put(buffer_.data(), error));
        return absl::OkStatus();
      });
      if (!room.ok()) return Refuse(503, room.message());
      if (error == http::error::need_more && buffer_.size() > 2 * kLargestHead) error = http::error::header_limit;
      if (error == http::error::need_more) break;
      if (error) return RefuseFor(error);
      if (!had_head && parser_->is_header_done() && !parser_->is_done() &&
          absl::EqualsIgnoreCase(parser_->get()[http::field::expect], "100-continue")) {
        socket_.send(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), 0, error);
      }
    }
    parser_->is_done() ? Work() : Read();
  }

  void RefuseFor(error_code error) {
    if (error == http::error::body_limit) {
      return Refuse(413, absl::StrCat("The body is larger than the limit of ", server_.options.max_request_bytes,
                                      " bytes (--max_request_bytes)"));
    }
    if (error == http::error::header_limit)
      return Refuse(431, absl::StrCat("The headers are larger than the limit of ", kLargestHead, " bytes"));
    Refuse(400, absl::StrCat("The request is not HTTP/1.1: ", error.message()));
  }

  void Refuse(int status, std::string_view message) {
    keeps_alive_ = wants_head_only_ = false;
    Respond(HttpError(status, message));
  }

  void Work() {
    http::request<http::string_body> request = parser_->release();
    keeps_alive_ = request.keep_alive();
    wants_head_only_ = request.method() == http::verb::head;
    exchange_ = std::make_shared<HttpExchange>(request.method_string(), request.target(),
                                               request[http::field::content_encoding], request[http::field::origin],
                                               std::move(request.body()));
    Caller& caller = exchange_->caller;
    caller.start = absl::Now();
    caller.is_rest = true;
    if (const int64_t most = server_.options.rest_api_timeout_in_ms; most > 0)
      caller.deadline = caller.start + absl::Milliseconds(most);
    exchange_->respond = [weak = weak_from_this(), number = ++requests_](HttpResponse response) {
      const std::shared_ptr<Connection> self = weak.lock();
      if (self == nullptr) return;
      asio::dispatch(self->strand(), [self, number, response = std::move(response)]() mutable {
        if (self->phase_ == Phase::kWorking && self->requests_ == number) self->Respond(std::move(response));
      });
    };
    Enter(Phase::kWorking, kTick);
    // It leaves the strand, on which the alarm must be able to ring.
    asio::defer(server_.io, [&server = server_, exchange = exchange_] { server.handler(exchange); });
  }

  void Respond(HttpResponse response) {
    exchange_.reset();
    keeps_alive_ &= !server_.is_draining;
    head_ = absl::StrCat("HTTP/1.1 ", response.status, " ",
                         std::string_view(http::obsolete_reason(http::int_to_status(response.status))),
                         "\r\nContent-Type: ", response.content_type, "\r\nContent-Length: ", response.body.size(),
                         "\r\nX-Content-Type-Options: nosniff\r\nConnection: ", keeps_alive_ ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) absl::StrAppend(&head_, "\r\n", name, ": ", value);
    head_ += "\r\n\r\n";
    body_ = wants_head_only_ ? "" : std::move(response.body);
    Enter(Phase::kWriting, Patience());
    const auto progress = [this](error_code error, size_t sent) -> size_t {
      if (phase_ == Phase::kWriting && sent > 0) CountProgress(sent - moved_);
      return error ? 0 : 1 << 20;
    };
    asio::async_write(socket_, std::array{asio::buffer(head_), asio::buffer(body_)}, progress,
                      [self = shared_from_this()](error_code error, size_t) { self->OnWritten(error); });
  }

  void OnWritten(error_code error) {
    std::string().swap(body_);
    if (error || phase_ == Phase::kClosed) return Close();
    if (keeps_alive_) return AwaitRequest();
    // To close with bytes unread would reset the connection, and the client might never see the answer.
    error = socket_.shutdown(Socket::shutdown_send, error);
    Enter(Phase::kClosing, server_.is_draining ? kTick : Patience());
    Read();
  }

  void Close() {
    phase_ = Phase::kClosed;
    if (exchange_ != nullptr) exchange_->caller.cancellation.Cancel();
    error_code ignored;
    ignored = socket_.close(ignored);
    timer_.cancel();
  }

  HttpServer::State& server_;
  Socket socket_;
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Strand> timer_;
  bool is_timer_set_ = false;
  bool is_reading_ = false;

  Phase phase_ = Phase::kIdle;
  Clock::time_point since_, alarm_;
  int64_t moved_ = 0;  // bytes, in this phase

  boost::beast::flat_buffer buffer_;
  std::unique_ptr<Parser> parser_;
  std::shared_ptr<HttpExchange> exchange_;
  int64_t requests_ = 0;
  bool keeps_alive_ = false;
  bool wants_head_only_ = false;
  std::string head_, body_;
};

}  // namespace

void HttpServer::State::Accept() {
  acceptor.async_accept(asio::make_strand(io), [this](error_code error, Socket socket) {
    if (error && !acceptor.is_open()) return;
    if (error) {  // out of file descriptors, most likely
      pause.expires_after(kTick);
      return pause.async_wait([this](error_code) { Accept(); });
    }
    error = socket.set_option(asio::ip::tcp::no_delay(true), error);
    error = socket.non_blocking(true, error);
    const auto connection = std::make_shared<Connection>(*this, std::move(socket));
    {
      const std::lock_guard lock(mutex);
      connections.emplace(connection.get(), connection);
    }
    asio::post(connection->strand(), [connection] { connection->AwaitRequest(); });
    Accept();
  });
}

HttpResponse HttpError(int status, std::string_view message) {
  HttpResponse response = {status, R"({"error": )"};
  AppendJsonString(Presentable(message), response.body);
  response.body += "}\n";
  return response;
}

HttpResponse HttpTimeout(const Options& options) {
  return HttpError(504, absl::StrCat("The request took longer than ", options.rest_api_timeout_in_ms,
                                     " ms (--rest_api_timeout_in_ms)"));
}

HttpServer::HttpServer(const Options& options, Handler handler) : state_(new State{options, std::move(handler)}) {}

HttpServer::~HttpServer() = default;

absl::Status HttpServer::Start(const std::string& address, int port, int threads) {
  try {
    const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(address), port);
    state_->acceptor = asio::ip::tcp::acceptor(state_->acceptor.get_executor(), endpoint);
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("Cannot listen on ", WithPort(address, port), ": ", error.code().message()));
  }
  state_->Accept();
  for (int i = 0; i < threads; ++i) std::thread([&io = state_->io] { io.run(); }).detach();
  return absl::OkStatus();
}

void HttpServer::Drain() {
  state_->is_draining = true;
  asio::post(state_->acceptor.get_executor(), [&acceptor = state_->acceptor] { acceptor.close(); });
  std::vector<std::shared_ptr<Connection>> open;
  const std::lock_guard lock(state_->mutex);
  for (const auto& [key, weak] : state_->connections) {
    if (const std::shared_ptr<Connection> connection = weak.lock())
      asio::post(open.emplace_back(connection)->strand(), [connection] { connection->Drain(); });
  }
}

bool HttpServer::IsDrained() const {
  const std::lock_guard lock(state_->mutex);
  return state_->connections.empty();
}

}  // namespace hr::serving
