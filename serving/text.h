// Any bytes as text for a client to read, and back.
#pragma once

#include <string>
#include <string_view>

namespace hr::serving {

bool IsUtf8(std::string_view bytes);

// An error message may quote anything that a client sent. The result is UTF-8, and short enough for a gRPC trailer.
std::string Presentable(std::string_view message);

// For one part of a URL's path.
std::string PercentEncoded(std::string_view bytes);
std::string PercentDecoded(std::string_view text);

}  // namespace hr::serving
