#!/bin/bash
# Moves a weight towards 3, in five steps for each trial.
set -euo pipefail
tell() { echo "$1" >&"$TUNED_PROTOCOL_FD"; }
ask() { tell "$1" && read -r answer <&"$TUNED_PROTOCOL_FD"; }
member() { jq -r "$1" <<<"$answer"; }

question=hello
while ask "{\"type\": \"$question\"}"; do
  question=next
  cd "$(member .folder)"
  rate=$(member .params.rate) step=$(member .iteration) weight=0
  if ((step > 0)); then weight=$(<"$(member .checkpoint)/weight"); fi
  while ((step++ < 5)); do
    weight=$(jq -n "$weight + $rate * (3 - $weight)")
    ask "$(jq -nc "{type: \"report\", metrics: {loss: pow(3 - $weight; 2)}, can_save: true}")"
    if [[ $(member .type) == save ]]; then
      echo "$weight" >"$(member .folder)/weight"
      ask '{"type": "saved"}'
    fi
    if [[ $(member .type) == stop ]]; then break; fi
  done
done
