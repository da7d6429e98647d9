#include "core/tensor/npy.hpp"

#include <gmock/gmock.h>

namespace opconform {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string npy(int version, const std::string& descriptor, bool fortran, const std::string& shape,
                const std::string& data) {
  const std::string header = "{'descr': '" + descriptor +
                             "', 'fortran_order': " + (fortran ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + static_cast<char>(version) + '\0' + length + header + data;
}

TEST(Npy, ReadsEveryVersionAndByteOrder) {
  for (const int version : {1, 2, 3}) {
    EXPECT_EQ(parse_npy(npy(version, "<i2", false, "(2,)", "\1\2\xFF\xFF")).integers(),
              (Shape{513, -1}));
    EXPECT_EQ(parse_npy(npy(version, ">i2", false, "(2,)", "\1\2\xFF\xFF")).integers(),
              (Shape{258, -1}));
  }
  EXPECT_EQ(parse_npy(npy(1, ">f4", false, "()", "\x3F\xC0\0\0"s))[0], 1.5);
  EXPECT_EQ(parse_npy(npy(1, "<f2", false, "()", "\0\xBE"s))[0], -1.5);
}

TEST(Npy, ReadsFortranOrder) {
  const Tensor tensor = parse_npy(npy(1, "|u1", true, "(2, 3)", "\1\2\3\4\5\6"));
  EXPECT_EQ(tensor.shape(), (Shape{2, 3}));
  EXPECT_EQ(tensor.integers(), (Shape{1, 3, 5, 2, 4, 6}));
}

TEST(Npy, ReadsWhatItWrites) {
  const Tensor tensor({DType::int64, {2, 1}}, Shape{INT64_MIN, INT64_MAX});
  const Tensor back = parse_npy(to_npy(tensor));
  EXPECT_EQ(back.type(), tensor.type());
  EXPECT_EQ(back.integers(), tensor.integers());
}

TEST(Npy, SaysWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"PK\3\4", ".npz archive"},
      {"1, 2, 3, 4, 5, 6", "not an .npy file"},
      {npy(4, "<f4", false, "()", "1234"), "version 4"},
      {npy(1, "<c8", false, "()", "12345678"), "\"<c8\""},
      {npy(1, "<f4", false, "(2,)", "1234"), "4 bytes of data"},
      {npy(1, "<f4", false, "(4294967296, 4294967296)", ""), "limit"},
      {npy(1, "<f4", false, "(2,)", "").substr(0, 30), "ends inside its header"}};
  for (const auto& file : files) {
    EXPECT_THAT([&] { parse_npy(file.first); }, ThrowsMessage<NpyError>(HasSubstr(file.second)));
  }
}

}  // namespace
}  // namespace opconform
