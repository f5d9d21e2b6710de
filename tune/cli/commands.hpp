// Each command has a file of its own. They give the exit status, or throw Error.
#pragma once

#include <string>

#include "tune/cli/node_flags.hpp"

namespace tuned::cli {

struct HeadFlags {
  std::string listen = "0.0.0.0:0";
  NodeFlags node;
};

struct ListFlags {
  std::string cluster;
  bool json = false;
};

int run_head(const HeadFlags& flags);
int run_node(const std::string& ticket_path, const NodeFlags& flags);
int show_status(const ListFlags& flags);
int show_nodes(const ListFlags& flags);
int show_actors(const ListFlags& flags);
int show_groups(const ListFlags& flags);

}  // namespace tuned::cli
