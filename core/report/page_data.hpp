// A run's results as the data blocks that reports/templates/data.js reads.
#pragma once

#include <ostream>

#include "core/report/report.hpp"

namespace opconform {

void write_page_data(const Report& report, std::ostream& out);

}  // namespace opconform
