// The messages that the head's actor and its placement groups' actors take.
#pragma once

#include <caf/atom.hpp>
#include <caf/typed_actor.hpp>

#include "net/relay/relay_server.hpp"
#include "runtime/actor/control_messages.hpp"
#include "runtime/head/env_hook.hpp"
#include "runtime/head/state/group_life.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::GroupLife::Event)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::GroupLife::Action)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::shared_ptr<tuned::net::Link>)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::net::RelayServer::Invitation)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::HookResult)

namespace tuned::runtime {

using AcceptAtom = caf::atom_constant<caf::atom("accept")>;
using RelayAtom = caf::atom_constant<caf::atom("relay")>;
using GroupActionAtom = caf::atom_constant<caf::atom("action")>;
using HookResultAtom = caf::atom_constant<caf::atom("hookresult")>;
using FlushAtom = caf::atom_constant<caf::atom("journal")>;
using SaveUsersAtom = caf::atom_constant<caf::atom("saveusers")>;
using SecondAtom = caf::atom_constant<caf::atom("second")>;
using SweepAtom = caf::atom_constant<caf::atom("sweep")>;

using HeadHandle = caf::typed_actor<
    // From a peer's proxy. It has no atom, since it travels over a link.
    caf::reacts_to<proto::ToHead>,
    // From the listener, and from the relay.
    caf::reacts_to<AcceptAtom, std::shared_ptr<net::Link>, net::Key>,
    caf::reacts_to<RelayAtom, net::RelayServer::Invitation>,
    // From a placement group.
    caf::reacts_to<GroupActionAtom, std::string /*group*/, GroupLife::Action>,
    // From the env hook.
    caf::reacts_to<HookResultAtom, std::string /*worker*/, HookResult>,
    // From itself, to write the journal after all that is in its mailbox.
    caf::reacts_to<FlushAtom>, caf::reacts_to<SaveUsersAtom, std::uint64_t /*version*/>,
    // Its own timers, for Head::on_second() and Head::on_tick().
    caf::reacts_to<SecondAtom>, caf::reacts_to<SweepAtom>>;

/// The proxy of a program, a worker or a node.
using PeerHandle = caf::typed_actor<caf::reacts_to<proto::FromHead>>;

using GroupEventAtom = caf::atom_constant<caf::atom("groupevent")>;

/// Hears only from the head, and quits after GroupLife::Removed.
using GroupHandle = caf::typed_actor<caf::reacts_to<GroupEventAtom, GroupLife::Event>>;

}  // namespace tuned::runtime
