// The messages that the experiment's actor and its trials' actors take.
#pragma once

#include <string>
#include <vector>

#include "tune/experiment/trial/trial_events.hpp"
#include "tune/search/searcher_driver.hpp"
#include "tune/storage/storage_actor.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::detail::SearcherDriver::Answer)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::detail::TrialEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::vector<tuned::tune::detail::News>)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::proto::Convention)

namespace tuned::tune::detail {

using StartAtom = caf::atom_constant<caf::atom("start")>;
using SyncedAtom = caf::atom_constant<caf::atom("synced")>;
using InterruptAtom = caf::atom_constant<caf::atom("interrupt")>;
using ConfirmedAtom = caf::atom_constant<caf::atom("confirmed")>;
using NewsAtom = caf::atom_constant<caf::atom("news")>;
using ProposeAtom = caf::atom_constant<caf::atom("propose")>;
using SuggestionAtom = caf::atom_constant<caf::atom("suggestion")>;
using ProgressAtom = caf::atom_constant<caf::atom("progress")>;

/// Takes storage's answers too.
using ExperimentHandle = StorageClient::extend<
    // From run().
    caf::reacts_to<StartAtom, StorageHandle>,
    caf::reacts_to<SyncedAtom, int /*trial*/>,  // `after_sync` has returned.
    caf::reacts_to<InterruptAtom>,
    caf::reacts_to<ConfirmedAtom, std::string /*json*/>,  // Answers a SearchEnd.
    // From a trial. A proposal is answered with AgreedAtom.
    caf::reacts_to<NewsAtom, int /*trial*/, std::vector<News>>,
    caf::reacts_to<ProposeAtom, int /*trial*/, int /*attempt*/, proto::Convention>,
    // From the searcher's thread.
    caf::reacts_to<SuggestionAtom, SearcherDriver::Answer>,
    // Its own timer.
    caf::reacts_to<ProgressAtom>>;

using EventAtom = caf::atom_constant<caf::atom("event")>;
using AnnounceAtom = caf::atom_constant<caf::atom("announce")>;
using AgreedAtom = caf::atom_constant<caf::atom("agreed")>;
using RetryAtom = caf::atom_constant<caf::atom("retry")>;
using DeadlineAtom = caf::atom_constant<caf::atom("deadline")>;

using TrialHandle = caf::typed_actor<
    // From the experiment, or from an attempt's session.
    caf::reacts_to<EventAtom, TrialEvent>,
    // From the experiment: a new convention, and the answer to an attempt's proposal.
    caf::reacts_to<AnnounceAtom, proto::Convention>,
    caf::reacts_to<AgreedAtom, int /*attempt*/, proto::Convention>,
    // Its own timers.
    caf::reacts_to<RetryAtom, int /*attempt*/>, caf::reacts_to<DeadlineAtom, int /*attempt*/>>;

}  // namespace tuned::tune::detail
