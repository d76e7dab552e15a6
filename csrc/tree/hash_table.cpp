#include "tree/hash_table.hpp"

namespace pysmooth {

void HashTable::grow() {
  Buffer<Slot> old(2 * slots_.size(), Slot{0, -1});
  old.swap(slots_);
  ++bits_;
  for (Index i = 0; i < old.size(); ++i) {
    if (old[i].number >= 0) slot(old[i].key, [](Index) { return false; }) = old[i];
  }
}

}  // namespace pysmooth
