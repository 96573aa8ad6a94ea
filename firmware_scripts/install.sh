#!/usr/bin/env bash
# Makes this machine a station, or upgrades it, from the clone or the bundle that holds this script.
# Running it again changes only what differs.
#
# Usage: sudo bash install.sh [OPTION]...
#   --nvidia SOURCE     NVIDIA's torch, torchvision and onnxruntime-gpu: a wheel, a folder of wheels,
#                       a site-packages folder or an index's URL. May be repeated.
#   --cpu               Do without NVIDIA's builds, and without CUDA's libraries
#   --cpu-index URL     Where torch's builds for the CPU are, if not at PyTorch's own index
#   --no-torch          Only classify, and refit the head. Later upgrades keep this.
#   --torch             Put torch back on a station that has none
#   --video             Changes nothing, as every station reads clips
#   --weights FILE      Starting weights for a new station, in place of the download
#   --detector FILE     The detector for a new station, in place of the download, or none
#   --power-mode NAME   Also set this nvpmodel mode
#   --log-mib N         Also cap this machine's journal, which holds the station's log
#   --package WHEEL     Install this wheel of edge-agoe, in place of the clone
#   --python PROGRAM    The Python to build on (python3)
#   --rebuild           Build a new version even if nothing differs
#   --settle SECONDS    How long the service must stay up (30)
#   --root DIR          Work under DIR, and touch no user, service or setting of this machine

# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/layout.sh"
source "$SCRIPTS/versions.sh"

origin=${SCRIPTS%/*} python=python3 package='' weights='' detector='' power_mode='' log_mib=''
earlier_mode=''
choices=()
while (($#)); do
  case $1 in
    --help | -h) show_help ;;
    --cpu | --no-torch | --torch | --rebuild) choices+=("$1") && shift && continue ;;
    --video) shift && continue ;;
    --nvidia | --cpu-index) need_value "$@" && choices+=("$1" "$2") ;;
    --weights) need_value "$@" && weights=$(realpath -m -- "$2") ;;
    --detector) need_value "$@" && detector=$2 ;;
    --power-mode) need_value "$@" && power_mode=$2 ;;
    --log-mib) need_value "$@" && log_mib=$2 ;;
    --package) need_value "$@" && package=$2 ;;
    --python) need_value "$@" && python=$2 ;;
    --settle) need_value "$@" && set_settle "$2" ;;
    --root) need_value "$@" && set_root "$2" ;;
    *) unknown_argument "$1" ;;
  esac
  shift 2
done

check_bundle() {
  local file platform again="Copy the bundle again, or make a new one with bundle.sh."
  say "Checking the bundle."
  (cd "$origin" && sha256sum --check --strict --quiet SHA256SUMS >&2) ||
    fail "The bundle in $origin is damaged. $again"
  local optional=()
  [[ ! -e $origin/detector ]] || optional=("$origin/detector")
  # A list that was cut short still passes, and pip would take a wheel that someone added.
  for file in "$origin"/{platform,weights,pip.zip} "${optional[@]}" "$origin"/*/*.whl \
    "$SCRIPTS"/*.{sh,py}; do
    file=${file#"$origin"/}
    grep -qxF -- "$file" <(cut -c 67- "$origin/SHA256SUMS") ||
      fail "The bundle in $origin is damaged: $file has no checksum. $again"
  done
  platform=$(platform_of "$python")
  [[ $(<"$origin/platform") == "$platform" ]] ||
    fail "The bundle is for $(<"$origin/platform"), and this machine is $platform." \
      "Run bundle.sh on a machine like this one."
}

make_account() {
  local group
  system getent passwd "$ACCOUNT" >/dev/null ||
    system useradd --system --user-group --home-dir "$STATE" --shell /usr/sbin/nologin "$ACCOUNT"
  for group in video render; do
    if system getent group "$group" >/dev/null; then
      system usermod --append --groups "$group" "$ACCOUNT"
    fi
  done
  mkdir -p "$STATE" "$CACHE" "$CARDS" "$ROOT/srv/edge-agoe/inbox"
  system chown "$ACCOUNT:" "$STATE" "$CACHE"
  [[ -e $DEFAULTS ]] || put_file "$SCRIPTS/edge-agoe.default" "$DEFAULTS"
}

cap_journal() {
  mkdir -p "${JOURNAL%/*}"
  printf '[Journal]\nSystemMaxUse=%sM\nRuntimeMaxUse=%sM\n' "$log_mib" "$log_mib" >"$JOURNAL"
  system systemctl restart systemd-journald
}

format_read_by() {
  "$1/bin/python" -I -c 'from edge_agoe.store.schema import VERSION; print(VERSION)'
}

# Makes the plain virtual environment of a hand-made install into version 0, to go back to. The copy
# is of hard links, and the original goes on serving until the switch.
adopt_plain_venv() {
  local copy=$VERSIONS/0 name launcher
  mkdir "$copy"
  for name in bin include lib lib64 share pyvenv.cfg; do
    if [[ -e $PREFIX/$name ]]; then cp --archive --link "$PREFIX/$name" "$copy"; fi
  done
  launcher=$(<"$PREFIX/bin/edge-agoe")
  install -m 755 <(printf '%s\n' "${launcher//"$PREFIX/bin/"/"$copy/bin/"}") "$copy/bin/edge-agoe"
  copy_scripts "$copy/firmware"
  if [[ -e $UNITS/$SERVICE ]]; then
    cp "$UNITS/$SERVICE" "$copy/firmware"
    say "The present unit is kept in $copy/firmware. Put edits to it back with: systemctl edit edge-agoe"
  fi
  # One that cannot say has at least been serving the stored format.
  format_read_by "$copy" >"$copy/format" 2>/dev/null || echo "$stored_format" >"$copy/format"
  touch "$copy/proven"
  system sync --file-system "$copy"
  put_link releases/0 "$CURRENT"
}

create_station() {
  local flags=()
  if [[ -n $weights ]]; then
    # The service's user may be unable to read the place that they came from.
    put_file "$weights" "$PREFIX/weights"
    flags=(--weights "$PREFIX/weights")
  fi
  [[ -z $detector ]] || flags+=(--detector "$detector")
  as_station "$version/bin/edge-agoe" init "${flags[@]}" >&2 ||
    fail "The station could not be created. Mend what is said above, and run this again." \
      "With no network, add --weights FILE."
}

# Opening the database migrates it, and the serving version would then refuse it. So a version with
# a newer format is examined on a copy.
examine() {
  local folder=$STATE verdict=0
  if ((migrates)); then folder=$(snapshots "$version" trial); fi
  as_station "$version/bin/edge-agoe" doctor --state "$folder" >&2 || verdict=$?
  if ((migrates)); then as_station rm -rf "$folder"; fi
  ((verdict == 0)) ||
    fail "doctor found a fault, so the service was left as it was. Mend it, and run this again."
}

power_mode() { bash "$SCRIPTS/power-mode.sh" --root "$ROOT/" "$@"; }

# Before the checks, so that they see the machine as it will run. A mode that needs a reboot is
# named again at the end.
set_power_mode() {
  power_mode --for "$version" --check "$power_mode"
  earlier_mode=$(power_mode | sed -n 's/ (now)$//p')
  power_mode --for "$version" "$power_mode" 2>/dev/null || true
}

# However the script ends, a version that did not prove itself does not stay.
clean_up() {
  local status=$?
  trap '' HUP INT TERM PIPE
  if ((status)) && [[ -n $earlier_mode ]]; then power_mode --for /none "$earlier_mode" || true; fi
  if [[ $version -ef $CURRENT && ! -e $version/proven && -d $version/previous ]]; then
    say "The new version did not come up. \`journalctl -u edge-agoe\` has its log. Going back."
    exec 9>&-
    bash "$version/firmware/rollback.sh" --restore-database --settle "$SETTLE_SECONDS" || true
  else
    prune_versions
  fi
  exit "$status"
}

need_superuser
[[ -n $ROOT || -d /run/systemd/system ]] ||
  fail "systemd is not running here. Install with pip instead, or try this under --root DIR."
read_jetpack
need_python "$python"
if [[ -e $origin/SHA256SUMS || -e $origin/platform ]]; then
  [[ -z $package ]] || fail "A bundle brings its own package. Leave out --package."
  check_bundle
  choices+=(--bundle "$origin")
  weights=${weights:-$origin/weights}
  if [[ -z $detector && -f $origin/detector ]]; then detector=$origin/detector; fi
else
  choices+=(--package "${package:-$origin}")
fi
[[ -z $weights || -f $weights ]] || fail "There is no file $weights. Check --weights."
if [[ -n $detector && $detector != none ]]; then
  [[ -f $detector ]] || fail "There is no file $detector. Check --detector."
  detector=$(realpath -- "$detector")
fi
[[ $log_mib =~ ^([1-9][0-9]*)?$ ]] || fail "--log-mib takes a whole number of MiB, not $log_mib."
[[ -z $power_mode ]] || power_mode --for /none --check "$power_mode"

lock_versions
read_settings
mkdir -p "$VERSIONS"
prune_versions
serving=$(version_at "$CURRENT")
number=1
for folder in "$VERSIONS"/[0-9]*; do
  if [[ -d $folder ]] && ((${folder##*/} >= number)); then number=$((${folder##*/} + 1)); fi
done
version=$VERSIONS/$number
trap clean_up EXIT
trap 'exit 1' HUP INT TERM

mkdir "$VERSIONS/work"
TMPDIR=$VERSIONS/work "$python" -I "$SCRIPTS/packages.py" version "$version" \
  --serving "${serving:-$PREFIX}" --root "$ROOT/" --l4t "${L4T:-0}" "${choices[@]}"
cd /
if [[ -d $version ]]; then
  copy_scripts "$version/firmware"
  format_read_by "$version" >"$version/format" ||
    fail "The new version does not run, so the service was left as it was. Check the package."
else
  say "This version is already installed."
  version=$serving
fi

make_account
[[ -z $log_mib ]] || cap_journal
stored_format=$(snapshots "$version" format)
new_format=$(<"$version/format")
((stored_format <= new_format)) ||
  fail "The station's database has format $stored_format, and this version reads up to $new_format." \
    "Install a newer version, or go back with edge-agoe-rollback."
migrates=$((stored_format > 0 && stored_format < new_format))
if [[ -n $detector && $detector != none ]]; then
  put_file "$detector" "$PREFIX/detector" # where the service's user can read it
  detector=$PREFIX/detector
fi
[[ -z $power_mode ]] || set_power_mode
((stored_format > 0)) || create_station
examine

if [[ -z $serving && -e $PREFIX/pyvenv.cfg && -f $PREFIX/bin/edge-agoe ]]; then
  adopt_plain_venv
  serving=$VERSIONS/0
fi
if [[ -n $serving && $version != "$serving" ]]; then
  # One that a killed install left serving is nothing to go back to.
  [[ -e $serving/proven ]] || serving=$(version_at "$serving/previous")
  [[ -z $serving ]] || put_link "../${serving##*/}" "$version/previous"
fi
if ((migrates)); then snapshots "$version" take; fi
switch_to "$version"
if [[ -e $version/proven ]]; then
  system systemctl start "$SERVICE" || fail "The service did not start. See: journalctl -u edge-agoe"
else
  comes_up || fail "The service did not stay up. See: journalctl -u edge-agoe"
  touch "$version/proven"
fi

earlier_mode=''
remove_plain_venv
old_format=$(cat "$version/previous/format" 2>/dev/null || echo 0)
if [[ -d $STATE/snapshots ]]; then
  snapshots "$version" prune $((old_format < new_format ? old_format : 0))
fi
say "$("$version/bin/edge-agoe" --version) is installed. Try: sudo edge-agoe status"
if ((stored_format > 0)) && [[ -n $detector ]]; then
  say "The station's detector is as it was. To change it: sudo edge-agoe init --detector $detector"
fi
[[ -z $power_mode ]] || power_mode "$power_mode"
