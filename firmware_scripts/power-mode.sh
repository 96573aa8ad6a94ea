#!/usr/bin/env bash
# Sets a Jetson's power mode by name, because the numbers differ between boards. With no name, lists
# the modes and marks the present one.
#
# Usage: sudo edge-agoe-power-mode [OPTION]... [NAME]
#   --reboot     Reboot at once if the change needs it
#   --check      Only check that this board has the mode, and that ONNX Runtime survives it
#   --for DIR    Try the ONNX Runtime of the version in DIR, and not the serving one's
#   --root DIR   Read DIR/etc/nvpmodel.conf, and touch no setting of this machine

# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/layout.sh"

wanted='' reboot=no check=0 version=''
while (($#)); do
  case $1 in
    --help | -h) show_help ;;
    --reboot) reboot=yes ;;
    --check) check=1 ;;
    --for) need_value "$@" && version=$2 && shift ;;
    --root) need_value "$@" && set_root "$2" && shift ;;
    -*) unknown_argument "$1" ;;
    *)
      [[ -z $wanted ]] || unknown_argument "$1"
      wanted=$1
      ;;
  esac
  shift
done

present_mode() { system nvpmodel -q 2>/dev/null | sed -n 's/^NV Power Mode: *//p' || true; }

# Some boards call 15W MODE_15W.
plain_name() { local name=${1^^} && echo "${name#MODE_}"; }

# Prints the switch of each core that is online now, and that mode number $1 takes offline.
cores_to_go() {
  local core switch
  sed -En "/^< *POWER_MODEL +ID=$1 /,/^</s/^CPU_ONLINE +CORE_([0-9]+) +0.*/\1/p" "$table" |
    while read -r core; do
      switch=$ROOT/sys/devices/system/cpu/cpu$core/online
      if [[ -w $switch && $(<"$switch") == 1 ]]; then echo "$switch"; fi
    done
}

switch_cores() { for switch in "${switches[@]}"; do echo "$1" >"$switch" || true; done; }

# Some releases of ONNX Runtime abort when cores are offline. A mode may need a reboot, after which
# the service would crash in a loop. So its cores go offline for a moment first, as a trial.
try_runtime() {
  local status=0
  mapfile -t switches < <(cores_to_go "${numbers[chosen]}")
  [[ -x $version/bin/python ]] && ((${#switches[@]})) || return 0
  trap 'switch_cores 1' EXIT
  switch_cores 0
  "$version/bin/python" -I -m edge_agoe.doctor.runtime >/dev/null 2>&1 || status=$?
  switch_cores 1
  trap - EXIT
  ((status < 128)) ||
    fail "ONNX Runtime crashes with the cores that ${names[chosen]} takes offline, so the mode" \
      "was not set. Install another release of it, or choose a mode that keeps every core."
}

version=${version:-$CURRENT}
table=$ROOT/etc/nvpmodel.conf names=() numbers=() chosen=''
if [[ -r $table ]]; then
  while read -r number name; do
    if [[ $(plain_name "$name") == "$(plain_name "$wanted")" ]]; then chosen=${#names[@]}; fi
    numbers+=("$number") names+=("$name")
  done < <(sed -En 's/^< *POWER_MODEL +ID=([0-9]+) +NAME=([^ >]+).*/\1 \2/p' "$table")
fi
((${#names[@]})) ||
  fail "This machine has no power modes: $table lists none. Only a Jetson has them, so leave this out."

if [[ -z $wanted ]]; then
  present=$(present_mode)
  for name in "${names[@]}"; do
    if [[ $name == "$present" ]]; then echo "$name (now)"; else echo "$name"; fi
  done
  exit 0
fi
[[ -n $chosen ]] || fail "This board has no power mode $wanted. Choose one of: ${names[*]}"
try_runtime
((!check)) || exit 0

need_superuser
name=${names[chosen]}
if [[ $(present_mode) != "$name" ]]; then
  # Where a mode turns parts of the GPU on or off, nvpmodel asks whether to reboot.
  answer=$(system nvpmodel -m "${numbers[chosen]}" <<<"$reboot" 2>&1) || true
  if [[ $(present_mode) != "$name" ]]; then
    [[ ${answer,,} == *reboot* ]] || fail "nvpmodel did not set $name. It said: ${answer:-nothing}"
    [[ $reboot == yes ]] ||
      fail "The change to $name needs a reboot. Run: sudo edge-agoe-power-mode --reboot $name"
    say "Rebooting into $name."
    exit 0
  fi
fi
say "The power mode is $name."
