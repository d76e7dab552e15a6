#include "sums/images.hpp"

#include <cstdio>
#include <stdexcept>

namespace pysmooth {

void refuse_images(double images, int cycles) {
  char message[200];
  std::snprintf(message, sizeof message,
                "with a period on %d columns, a window reaches %.2g copies of the rows, and the "
                "limit is %.0g; use fewer periods or a narrower bandwidth",
                cycles, images, kMostImages);
  throw std::invalid_argument(message);
}

}  // namespace pysmooth
