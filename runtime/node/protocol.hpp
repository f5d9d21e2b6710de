// The messages that a node's actor takes.
#pragma once

#include <caf/atom.hpp>
#include <caf/typed_actor.hpp>

#include "runtime/actor/control_messages.hpp"
#include "runtime/node/workers/preparer.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::Prepared)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::FailedStart)

namespace tuned::runtime {

using ReportAtom = caf::atom_constant<caf::atom("report")>;
using PreparedAtom = caf::atom_constant<caf::atom("prepared")>;
using FailedStartAtom = caf::atom_constant<caf::atom("nostart")>;
using KillWorkerAtom = caf::atom_constant<caf::atom("killworker")>;
using CheckAtom = caf::atom_constant<caf::atom("check")>;
using ObjectsMovedAtom = caf::atom_constant<caf::atom("objsmoved")>;
using DrainAtom = caf::atom_constant<caf::atom("drain")>;

using NodeHandle = caf::typed_actor<
    // From the head's proxy. It has no atom, since it travels over a link.
    caf::reacts_to<proto::FromHead>,
    // From a worker or the store, for the head.
    caf::reacts_to<ReportAtom, proto::ToHead>,
    // From the preparer.
    caf::reacts_to<PreparedAtom, Prepared>, caf::reacts_to<FailedStartAtom, FailedStart>,
    // From UserBounds, for a worker that is beyond a bound.
    caf::reacts_to<KillWorkerAtom, std::string /*worker*/>,
    // Its own timer, every second.
    caf::reacts_to<CheckAtom>,
    // From the store, during a drain.
    caf::reacts_to<ObjectsMovedAtom, bool /*moved*/>,
    // From NodeServer::drain().
    caf::reacts_to<DrainAtom>>;

}  // namespace tuned::runtime
