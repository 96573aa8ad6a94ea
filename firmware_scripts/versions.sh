# shellcheck shell=bash disable=SC2153
# The versions under /opt/edge-agoe, and changing which one serves. Sourced after layout.sh.
#
# A version is a virtual environment in releases/N that also holds:
#   firmware/   the scripts and units that came with it
#   format      the newest format of station.db that it reads
#   no-torch    present if it only classifies
#   previous    a link to the version to go back to
#   proven      present once its service has stayed up

SETTLE_SECONDS=30

set_settle() {
  [[ $1 =~ ^[0-9]+$ ]] || fail "--settle takes whole seconds, not $1."
  SETTLE_SECONDS=$1
}

lock_versions() {
  mkdir -p "$RUNTIME"
  exec 9>"$RUNTIME/releases.lock"
  flock --nonblock 9 || fail "Another install, rollback or uninstall is running. Wait for it to end."
}

# Prints the folder that a link leads to, or nothing.
version_at() { if [[ -d $1 ]]; then readlink -f "$1"; fi; }

# A rename is atomic, so a kill or a power cut leaves the old file or the new one.
put_link() {
  mkdir -p "${2%/*}"
  ln -sfn "$1" "$2.new"
  mv -fT "$2.new" "$2"
}

put_file() {
  cmp -s "$1" "$2" && return
  install -D -m 644 "$1" "$2.new"
  system sync "$2.new"
  mv -fT "$2.new" "$2"
}

# A bundle's scripts may have crossed a FAT stick, which keeps no modes.
copy_scripts() {
  mkdir -p "$1"
  install -m 644 "$SCRIPTS"/*.{py,service,rules,default} "$1"
  install -m 755 "$SCRIPTS"/*.sh "$1"
}

switch_to() {
  local firmware=$1/firmware name
  system sync --file-system "$1"
  put_link "releases/${1##*/}" "$CURRENT"
  put_link ../current/bin/edge-agoe "$PREFIX/bin/edge-agoe"
  put_link "$CURRENT/firmware/edge-agoe.sh" "$ROOT/usr/local/bin/edge-agoe"
  for name in power-mode rollback uninstall; do
    put_link "$CURRENT/firmware/$name.sh" "$ROOT/usr/local/sbin/edge-agoe-$name"
  done
  for name in "$firmware"/*.service; do put_file "$name" "$UNITS/${name##*/}"; done
  put_file "$firmware/${RULE##*/}" "$RULE"
  system systemctl daemon-reload
  system systemctl enable --quiet "$SERVICE"
  system udevadm control --reload || say "udev did not reload its rules. Cards will mount after a reboot."
  system sync --file-system "$1"
}

# One restart, and not a stop and a start: systemd finishes it even if this script is killed.
comes_up() {
  local run
  say "Starting the service. With TensorRT this can take minutes."
  system systemctl restart "$SERVICE" || return
  run=$(system systemctl show --property InvocationID --value "$SERVICE")
  system sleep "$SETTLE_SECONDS"
  # Restart=always makes a daemon that keeps crashing look active.
  system systemctl is-active --quiet "$SERVICE" &&
    [[ $(system systemctl show --property InvocationID --value "$SERVICE") == "$run" ]]
}

# Takes a version, then the arguments of snapshots.py.
snapshots() { as_station "$1/bin/python" -I "$1/firmware/snapshots.py" "$STATE" "${@:2}"; }

prune_versions() {
  local current previous folder
  current=$(version_at "$CURRENT") previous=$(version_at "$CURRENT/previous")
  for folder in "$VERSIONS"/*; do
    [[ $folder -ef $current || $folder -ef $previous ]] || rm -rf --one-file-system "$folder"
  done
}

# By name, because people keep their own files here too, such as weights. pyvenv.cfg goes last: it
# is the sign that there is something to remove.
remove_plain_venv() {
  [[ -e $PREFIX/pyvenv.cfg ]] || return 0
  if [[ -d $PREFIX/bin ]]; then
    find "$PREFIX/bin" -mindepth 1 -maxdepth 1 ! -name edge-agoe -exec rm -rf {} +
  fi
  rm -rf --one-file-system "${PREFIX:?}"/{include,lib,lib64,share,pyvenv.cfg}
}
