#!/usr/bin/env bash
# Run pytest inside a Blender executable: in_blender.sh BLENDER PYTHON [pytest's arguments]
set -euo pipefail
blender=$1 python=$2
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT
export BLENDER_USER_RESOURCES=$profile

# Blender's own Python has no test tools, and is not ours to install into.
version=$("$blender" -b --python-expr 'import sys; print("Python", *sys.version_info[:2])' |
  sed -n 's/^Python \([0-9]*\) \([0-9]*\)$/\1.\2/p')
tools=build/test-tools-$version
if [[ ! $tools/.ready -nt pyproject.toml ]]; then
  "$python" -m pip freeze | grep -E '^(pytest|hypothesis)==' >"$profile/requirements.txt"
  "$python" -m pip install --quiet --upgrade --no-warn-conflicts --target "$tools" \
    --python-version "$version" --only-binary :all: -r "$profile/requirements.txt"
  touch "$tools/.ready"
fi
BLENDER_EXECUTABLE=$blender "$python" -m pytest -p pytest-blender "${@:3}" \
  -- --python-exit-code 1 --python-expr "import sys; sys.path.insert(0, '$tools')"
