#pragma once

#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

struct OpenFile {
  proto::File file;
  int fd = -1;  ///< Borrowed, and read with pread only.
};

}  // namespace tuned::runtime
