#!/bin/bash
# Searches for the minimum of (x - 3)², and runs each trial itself.
set -euo pipefail
coproc tuned ask-tell

request() {
  echo "$1" >&"${COPROC[1]}"
  read -r answer <&"${COPROC[0]}"
  [[ $answer != *'"type":"error"'* ]] || { echo "$answer" >&2 && exit 1; }
}

request '{"type": "start", "search": {"space": {"x": {"uniform": [-10, 10]}}, "num_samples": 20, "seed": 1}}'
while request '{"type": "ask"}' && [[ $answer == *'"type":"trial"'* ]]; do
  request "$(jq -c '{type: "tell", trial, metrics: {loss: pow(.params.x - 3; 2)}}' <<<"$answer")"
done
request '{"type": "best"}'
jq '.params.x * 10 | round / 10' <<<"$answer" # 3
