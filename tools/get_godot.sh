#!/usr/bin/env bash
# Unpack Debian 13's Godot 3.6 into the user's cache, where the tests look for it. Needs no root.
# Debian 12 has Godot 3.2, whose FBX importer was replaced in 3.3. So this one brings its own libraries.
set -euo pipefail
home=${XDG_CACHE_HOME:-$HOME/.cache}/gh-ik-lock/godot
[[ -x $home/godot ]] && exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$home"
touch "$work/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" >"$work/sources.list"
apt=(apt-get -qq -y -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
  -o Dir::State::Lists="$work/lists" -o Dir::State::Status="$work/status" -o Dir::Cache="$work"
  -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends godot3-server
for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$home"; done
libraries=$(echo "$home"/usr/lib/*-linux-gnu)
printf '#!/bin/sh\nexec %q --library-path %q %q "$@"\n' \
  "$(echo "$libraries"/ld-linux*)" "$libraries" "$home/usr/bin/godot3-server" >"$home/godot"
chmod +x "$home/godot"
