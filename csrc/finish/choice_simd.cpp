// The table of finishers. A new model adds a kind of Output, and a line here.
#include "finish/common.hpp"

namespace pysmooth::PYSMOOTH_ISA {

OwnFinisher::OwnFinisher(const Output& output)
    : finisher_(output.kind == Output::kMoments       ? new_moment_finisher(output)
                : output.kind == Output::kPolynomials ? new_polynomial_finisher(output)
                : output.kind == Output::kPart        ? new_part_finisher(output)
                : output.kind == Output::kVarying     ? new_varying_finisher(output)
                                                      : new_power_sum_finisher(output)) {}

}  // namespace pysmooth::PYSMOOTH_ISA
