# shellcheck shell=bash disable=SC2034
# Where a station's files are, and how the scripts reach the machine. Sourced, not run.

umask 022
SCRIPTS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
ACCOUNT=edge-agoe
SERVICE=edge-agoe.service

# A terminal that has gone must not stop a script halfway.
say() { printf '%s\n' "$*" >&2 || true; }

fail() {
  say "$*"
  exit 1
}

# A script's help is the comment that opens it.
show_help() {
  sed -n '2,/^$/s/^# \?//p' "$0"
  exit 0
}

need_value() { [[ -n ${2:-} ]] || fail "$1 needs a value. See --help."; }

unknown_argument() { fail "$1 is not an argument of ${0##*/}. See --help."; }

set_root() {
  ROOT=$(realpath -m -- "${1:-/}")
  ROOT=${ROOT%/}
  PREFIX=$ROOT/opt/edge-agoe
  VERSIONS=$PREFIX/releases
  CURRENT=$PREFIX/current
  STATE=$ROOT/var/lib/edge-agoe
  CACHE=$ROOT/var/cache/edge-agoe
  CARDS=$ROOT/srv/edge-agoe/cards
  RUNTIME=$ROOT/run/edge-agoe
  DEFAULTS=$ROOT/etc/default/edge-agoe
  UNITS=$ROOT/etc/systemd/system
  JOURNAL=$ROOT/etc/systemd/journald.conf.d/edge-agoe.conf
  RULE=$ROOT/etc/udev/rules.d/90-edge-agoe-card.rules
}

# A script that was installed under a scratch root stays there, even with no --root.
if [[ $SCRIPTS == */opt/edge-agoe/releases/*/firmware ]]; then
  set_root "${SCRIPTS%/opt/edge-agoe/releases/*}"
else
  set_root /
fi

# Every command that acts on the machine goes through here. Under a scratch root it is skipped, or
# the program of its name in ROOT/stand-ins runs in its place.
system() {
  if [[ -z $ROOT ]]; then
    "$@"
  elif [[ -x $ROOT/stand-ins/$1 ]]; then
    "$ROOT/stand-ins/$1" "${@:2}"
  fi
}

need_superuser() {
  [[ -n $ROOT ]] || ((EUID == 0)) || fail "This needs root. Run it again with sudo."
}

# Sets L4T to the major number of Jetson Linux, or to nothing on another machine.
read_jetpack() {
  local file=$ROOT/etc/nv_tegra_release pattern='R([0-9]+) .*REVISION: ([0-9]+)' name
  L4T=
  [[ -e $file ]] || return 0
  [[ $(head -n 1 "$file") =~ $pattern ]] ||
    fail "$file does not name a release of Jetson Linux. Reinstall the package nvidia-l4t-core."
  L4T=${BASH_REMATCH[1]}
  ((L4T < 36 || (L4T == 36 && BASH_REMATCH[2] < 4))) || return 0
  case $L4T in
    36) name=6.0 ;;
    34 | 35) name=5 ;;
    *) name="4 or older" ;;
  esac
  fail "This Jetson runs JetPack $name (Jetson Linux $L4T.${BASH_REMATCH[2]})." \
    "Flash JetPack 6.1 or later."
}

need_python() {
  "$1" -I -c 'import sys, venv; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
    fail "$1 is not Python 3.10 or later. Install python3, or name another with --python."
}

# What a bundle's wheels are tied to.
platform_of() {
  "$1" -I -c 'import os, sys; print(os.uname().machine, "with Python %d.%d" % sys.version_info[:2])'
}

# Fills SETTINGS with the service's environment. The file is in systemd's syntax, where a value may
# hold bare spaces, so the shell cannot source it.
read_settings() {
  local line name value pattern='^[[:space:]]*([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*=[[:space:]]*(.*)'
  SETTINGS=("HOME=$STATE" "XDG_CACHE_HOME=$CACHE" "CUDA_CACHE_PATH=$CACHE/cuda")
  SETTINGS+=("INBOX=$ROOT/srv/edge-agoe/inbox")
  if [[ -r $DEFAULTS ]]; then
    while IFS= read -r line || [[ -n $line ]]; do
      [[ $line =~ $pattern ]] || continue
      name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]}
      value=${value%"${value##*[![:space:]]}"}
      if [[ $value == \"*\" || $value == \'*\' ]]; then value=${value:1:-1}; fi
      case $name in
        EDGE_AGOE_STATE) STATE=$ROOT$value ;;
        EDGE_AGOE_WEIGHTS | INBOX) SETTINGS+=("$name=${value:+$ROOT$value}") ;;
        *) SETTINGS+=("$name=$value") ;;
      esac
    done <"$DEFAULTS"
  fi
  SETTINGS+=("EDGE_AGOE_STATE=$STATE")
}

# Runs a command as the service would. A file that root made in the state folder would stop the daemon.
as_station() {
  (
    export "${SETTINGS[@]}"
    if [[ -z $ROOT ]] && ((EUID == 0)); then
      exec setpriv --reuid "$ACCOUNT" --regid "$(id -g "$ACCOUNT")" --init-groups -- "$@"
    fi
    exec "$@"
  )
}
