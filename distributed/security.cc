#include "distributed/security.h"

#include "core/io/file.h"
#include "session/environment.h"

namespace hr::distributed {

absl::StatusOr<Security> Security::FromEnvironment() {
  Security security;
  security.token_ = TextFromEnvironment("HEADRACE_CLUSTER_TOKEN");
  security.is_waived_ = NumberFromEnvironment("HEADRACE_INSECURE", 0) != 0;
  int files = 0;
  for (const auto& [name, text] :
       {std::pair("HEADRACE_TLS_KEY", &security.key_), std::pair("HEADRACE_TLS_CERT", &security.certificate_),
        std::pair("HEADRACE_TLS_CA", &security.authority_)}) {
    const std::string path = TextFromEnvironment(name);
    if (path.empty()) continue;
    absl::StatusOr<std::string> pem = ReadFile(path);
    HR_RETURN_IF_ERROR(Annotate(pem.status(), name));
    HR_REQUIRE(pem->find("-----BEGIN") != pem->npos, name, ": '", path, "' is not a PEM file");
    *text = *std::move(pem);
    ++files;
  }
  HR_REQUIRE(files % 3 == 0, "TLS needs all of HEADRACE_TLS_KEY, HEADRACE_TLS_CERT and HEADRACE_TLS_CA");
  return security;
}

bool Security::Accepts(std::string_view token) const {
  size_t difference = token.size() ^ token_.size();
  for (size_t i = 0; i < token_.size(); ++i) difference |= token_[i] ^ (i < token.size() ? token[i] : 0);
  return token_.empty() || difference == 0;
}

std::shared_ptr<grpc::ChannelCredentials> Security::ForDialling() const {
  return key_.empty() ? grpc::InsecureChannelCredentials() : grpc::SslCredentials({authority_, key_, certificate_});
}

std::shared_ptr<grpc::ServerCredentials> Security::ForListening() const {
  if (key_.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = authority_;
  options.pem_key_cert_pairs.push_back({key_, certificate_});
  return grpc::SslServerCredentials(options);
}

}  // namespace hr::distributed
