#!/usr/bin/env bash
# Print the Blender executable to test with, or fail and say why there is none.
set -euo pipefail
for candidate in ${BLENDER:+"$BLENDER"} blender; do
  version=$("$candidate" --version 2>/dev/null | sed -n 's/^Blender \([0-9]*\.[0-9]*\).*/\1/p') || true
  if [[ $version ]] && printf '4.2\n%s\n' "$version" | sort -CV; then
    command -v "$candidate"
    exit
  fi
  if [[ $version || $candidate == "${BLENDER:-}" ]]; then
    echo "$candidate is not Blender 4.2 or later." >&2
  fi
done
# Several checkouts side by side can use one copy.
common=$(dirname "$0")/../../shared/tools/blender
if [[ -x $common ]]; then
  realpath "$common"
  exit
fi
echo "Found no Blender 4.2 or later. Put one on PATH, or name it in BLENDER." >&2
exit 1
