#include "core/cases/place.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>

namespace opconform {

CaseError::CaseError(std::vector<std::string> all)
    : std::runtime_error(all.size() == 1 ? all.front()
                                         : fmt::format("{} (and {} more, which `check` lists)",
                                                       all.front(), all.size() - 1)),
      mistakes(std::move(all)) {}

void Mistakes::raise() const {
  if (!found_.empty()) throw CaseError(found_);
}

void Mistakes::add(const CaseError& error) {
  constexpr size_t most = 100;  // Finding the line of each takes a pass over the file.
  if (found_.size() < most)
    found_.insert(found_.end(), error.mistakes.begin(), error.mistakes.end());
  if (found_.size() >= most) raise();
}

std::string Place::describe(const std::string& cause) const {
  if (!document) return cause;
  const std::string& text = document->text;
  size_t line = 1;
  size_t column = 1;
  for (size_t i = 0; i < offset && i < text.size(); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) {
      ++line;
      column = 1;
    } else if ((text[i] & 0xC0) != 0x80) {  // Editors count characters, not bytes.
      ++column;
    }
  }
  const std::string path = json::path_to(document->root, offset);
  return fmt::format("{}:{}:{}: {}{}{}", document->path, line, column, path,
                     path.empty() ? "" : ": ", cause);
}

std::string read_file(const std::string& path, size_t limit) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw std::runtime_error(error.message());
  if (size > limit) {
    throw std::runtime_error(fmt::format("its {} bytes are over the limit of {}", size, limit));
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw std::runtime_error(std::generic_category().message(errno));
  }
  return bytes;
}

std::shared_ptr<const Document> read_document(const std::string& path, size_t limit) {
  const auto document = std::make_shared<Document>(Document{path});
  try {
    document->text = json::decode(read_file(path, limit));
    document->root = json::parse(document->text);
  } catch (const json::SyntaxError& error) {
    Place{document, error.offset}.fail(error.what());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(path + ": cannot read the file: " + error.what());
  }
  return document;
}

}  // namespace opconform
