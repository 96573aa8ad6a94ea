#!/usr/bin/env bash
# Removes the program and its services. Keeps the state folder, the inbox, /etc/default/edge-agoe
# and the user who owns the data, so that a later install carries on.
#
# Usage: sudo edge-agoe-uninstall [--root DIR]
#   --root DIR   Work under DIR, and touch no service of this machine

# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/layout.sh"
source "$SCRIPTS/versions.sh"

while (($#)); do
  case $1 in
    --help | -h) show_help ;;
    --root) need_value "$@" && set_root "$2" ;;
    *) unknown_argument "$1" ;;
  esac
  shift 2
done

need_superuser
lock_versions
read_settings
cd /

rm -f "$RULE" "$JOURNAL"
system udevadm control --reload || true
system systemctl stop 'edge-agoe-card@*.service'
for unit in edge-agoe-review.service "$SERVICE"; do
  if [[ -e $UNITS/$unit ]]; then system systemctl disable --now --quiet "$unit"; fi
done
rm -f "$UNITS"/edge-agoe{,-card@,-review}.service
system systemctl daemon-reload

rm -f "$ROOT/usr/local/bin/edge-agoe" "$ROOT"/usr/local/sbin/edge-agoe-{power-mode,rollback,uninstall}
remove_plain_venv
rm -rf --one-file-system "$CURRENT" "$VERSIONS" "$PREFIX/bin/edge-agoe" "$CACHE"
rmdir "$PREFIX/bin" "$PREFIX" "$CARDS" 2>/dev/null || true
say "edge-agoe is removed. Its labels, images and models are still in $STATE."
