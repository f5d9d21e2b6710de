// The whole runtime: actors, pools, tasks, objects, channels and groups. Start with cluster.hpp.
#pragma once

#include <tuned/detail/requirements.hpp>

#ifdef TUNED_BUILD_IS_SUPPORTED  // Otherwise hundreds of errors would bury the one that says why.
#include <tuned/actor.hpp>
#include <tuned/channel.hpp>
#include <tuned/cluster.hpp>
#include <tuned/env.hpp>
#include <tuned/error.hpp>
#include <tuned/future.hpp>
#include <tuned/placement.hpp>
#include <tuned/pool.hpp>
#include <tuned/ref.hpp>
#include <tuned/resources.hpp>
#endif
