#include "core/tensor/view.hpp"

#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

namespace opconform {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

TEST(View, PlacesElementsAsNumPyDoes) {
  EXPECT_THAT(element_offsets({{1, 2}}, {2, 3}), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(element_offsets({{0, -1}, 2}, {2, 3}), ElementsAre(2, 1, 0, 2, 1, 0));
  EXPECT_THAT(first_sharers({{1, 1}}, {2, 2}), ElementsAre(0, 1, 1, 3));
}

TEST(View, IsRefusedWhereItCannotBe) {
  EXPECT_THAT(view_problem({{1}}, {2, 3}, false), Optional(HasSubstr("has 2 axes")));
  EXPECT_THAT(view_problem({{-1}, 1}, {3}, false), Optional(HasSubstr("at least 2")));
  EXPECT_THAT(view_problem({{0}}, {3}, true), Optional(HasSubstr("must be positive")));
  EXPECT_THAT(view_problem({{1, 1}}, {2, 2}, true), Optional(HasSubstr("at one place")));
  EXPECT_THAT(view_problem({{INT64_MAX}}, {3}, false), Optional(HasSubstr("over the limit")));
  EXPECT_EQ(view_problem({{2, 3}}, {3, 2}, true), std::nullopt);
}

TEST(View, IsValidAndNotDenseInEveryForm) {
  const TensorType type{DType::float16, {2, 1, 3, 5}};
  for (size_t k = 0; k < 2 * view_form_names.size(); ++k) {
    const auto form = static_cast<ViewForm>(k / 2);
    const bool is_output = form == ViewForm::strided_output;
    const View view = view_in(form, type, k, is_output).value();
    EXPECT_EQ(view_problem(view, type.shape, is_output), std::nullopt) << name_of(form);
    EXPECT_NE(element_offsets(view, type.shape),
              element_offsets({strides_of(type.shape)}, type.shape));
    EXPECT_EQ(has_shared_elements(view, type.shape), form == ViewForm::broadcast);
  }
}

TEST(View, ThatIsFarPassesBothLimitsOf32Bits) {
  for (const DType dtype : {DType::int8, DType::float16, DType::float32}) {
    const View view = view_in(ViewForm::far, {dtype, {7, 3}}, 0, false).value();
    const int64_t last_row = element_offsets(view, {7, 3}).at(18);
    EXPECT_GT(last_row, int64_t{1} << 31);
    EXPECT_GT(last_row * bits_of(dtype) / 8, int64_t{1} << 32);
  }
}

TEST(View, ReadDenselyShowsItsGaps) {
  const Tensor seen = read_densely({{DType::float32, {3}}, std::vector{1.0, 2.0, 3.0}}, {{2}, 5});
  EXPECT_THAT(seen.reals(), ElementsAre(1, testing::IsNan(), 2));
}

}  // namespace
}  // namespace opconform
