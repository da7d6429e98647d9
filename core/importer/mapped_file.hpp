// A part of a file, mapped into memory for as long as it is read.
#pragma once

#include <filesystem>
#include <string_view>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include "core/importer/errors.hpp"

namespace opconform::importer {

class MappedFile {
 public:
  /// Throws BadInput.
  MappedFile(const std::filesystem::path& path, int64_t offset, int64_t size) {
    namespace ipc = boost::interprocess;
    std::error_code error;
    // Reading past the end of a file that has shrunk would be a bus error.
    const auto file_size = static_cast<int64_t>(std::filesystem::file_size(path, error));
    try {
      if (error) throw std::system_error(error);
      if (offset + size > file_size) throw std::runtime_error("it has become shorter");
      if (size > 0)
        region_ = {ipc::file_mapping(path.c_str(), ipc::read_only), ipc::read_only, offset,
                   static_cast<size_t>(size)};
    } catch (const std::exception& failure) {
      throw BadInput(path.string() + ": cannot read the file: " + failure.what());
    }
  }

  std::string_view bytes() const {
    return {static_cast<const char*>(region_.get_address()), region_.get_size()};
  }

 private:
  boost::interprocess::mapped_region region_;
};

}  // namespace opconform::importer
