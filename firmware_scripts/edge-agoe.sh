#!/usr/bin/env bash
# Installed as /usr/local/bin/edge-agoe. Runs the serving version as the service's user, with the
# service's settings, so that nothing in the state folder ever belongs to root.

# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/layout.sh"

read_settings
export "${SETTINGS[@]}"
command=("$CURRENT/bin/edge-agoe" "$@")
if [[ -n $ROOT || $(id -un) == "$ACCOUNT" || $# == 0 || " $* " =~ \ --(help|version)\  ]]; then
  exec "${command[@]}"
fi
((EUID == 0)) || fail "The station belongs to the user $ACCOUNT. Run: sudo edge-agoe $*"

groups=$(id -G "$ACCOUNT")
# With the caller's group it can read a sheet in their home. doctor must see what the service sees.
if [[ ${SUDO_GID:-0} != 0 && $1 != doctor ]]; then groups+=" $SUDO_GID"; fi
exec setpriv --reuid "$ACCOUNT" --regid "$(id -g "$ACCOUNT")" --groups "${groups// /,}" -- "${command[@]}"
