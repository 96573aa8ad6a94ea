#!/usr/bin/env bash
# Goes back to the version that served before the last upgrade.
#
# Usage: sudo edge-agoe-rollback [OPTION]...
#   --restore-database   If that version cannot read the database, go back to the snapshot from before
#                        the upgrade even though labels or images came since. They are set aside.
#   --settle SECONDS     How long the service must stay up (30)
#   --root DIR           Work under DIR, and touch no service of this machine

# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/layout.sh"
source "$SCRIPTS/versions.sh"

consent=()
while (($#)); do
  case $1 in
    --help | -h) show_help ;;
    --restore-database) consent=(--set-aside) && shift && continue ;;
    --settle) need_value "$@" && set_settle "$2" ;;
    --root) need_value "$@" && set_root "$2" ;;
    *) unknown_argument "$1" ;;
  esac
  shift 2
done

need_superuser
lock_versions
read_settings
cd /
newer=$(version_at "$CURRENT") older=$(version_at "$CURRENT/previous")
[[ -n $older ]] || fail "There is no earlier version here. Run install.sh of the version that you want."
readable=$(<"$older/format") restored=0

trap '' HUP PIPE
trap 'system systemctl start --no-block "$SERVICE"' EXIT
if ((readable < $(<"$newer/format"))); then
  # Stopped first, or the newer daemon could migrate the database just after it was looked at.
  system systemctl stop "$SERVICE"
  stored_format=$(snapshots "$newer" format --damaged 999)
  if ((stored_format > readable)); then
    snapshots "$newer" restore "$readable" "${consent[@]}"
    restored=1
  fi
fi
switch_to "$older"
if comes_up; then
  say "Went back to $("$older/bin/edge-agoe" --version)."
elif [[ -e $newer/proven ]] && ((!restored)); then
  switch_to "$newer"
  system systemctl restart --no-block "$SERVICE"
  fail "The earlier version did not come up, so the newer one serves again. See: journalctl -u edge-agoe"
else
  fail "The earlier version is back, but did not come up. See: journalctl -u edge-agoe"
fi
