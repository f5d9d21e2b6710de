// Lets the control protocol's messages pass through CAF mailboxes.
#pragma once

#include <caf/allowed_unsafe_message_type.hpp>

#include "runtime/proto/control.pb.h"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::proto::ToHead)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::proto::FromHead)
