#!/usr/bin/env bash
# Run a script in a real Blender window on a virtual display: in_window.sh BLENDER SCRIPT
set -euo pipefail
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT
export BLENDER_USER_RESOURCES=$profile TMPDIR=$profile
timeout 900 xvfb-run --auto-servernum \
  --server-args="-screen 0 1400x900x24 -nolisten tcp -nocursor -fbdir $profile" \
  "$1" --factory-startup -noaudio --enable-event-simulate -p 0 0 1400 900 \
  --python-exit-code 1 --python-expr "import sys; sys.path.insert(0, '.')" --python "$2"
