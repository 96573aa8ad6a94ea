#!/usr/bin/env bash
# Gathers into a new folder all that install.sh needs with no network. Run it in a clone, on a
# machine that has a network and the station's processor, JetPack and Python.
#
# Usage: bash bundle.sh --weights FILE [OPTION]... FOLDER
#   --weights FILE     The starting weights. models/README.md says where they are published.
#   --detector FILE    The detector, as for `edge-agoe init`, or none. By default, the default one.
#   --nvidia SOURCE    NVIDIA's builds, as for install.sh. May be repeated.
#   --cpu              Do without NVIDIA's builds, and without CUDA's libraries
#   --cpu-index URL    Where torch's builds for the CPU are, as for install.sh
#   --no-torch         For a station that only classifies. Its --detector must be an ONNX file.
#   --torch            Include torch, though the version installed here has none
#   --video            Changes nothing, as every station reads clips
#   --package WHEEL    Take this wheel of edge-agoe, in place of the clone
#   --python PROGRAM   The Python that the station has (python3)
#   --root DIR         Look for JetPack and an installed version under DIR

# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/layout.sh"

bundle='' weights='' detector='' package=${SCRIPTS%/*} python=python3 choices=()
while (($#)); do
  case $1 in
    --help | -h) show_help ;;
    --cpu | --no-torch | --torch) choices+=("$1") && shift && continue ;;
    --video) shift && continue ;;
    --nvidia | --cpu-index) need_value "$@" && choices+=("$1" "$2") ;;
    --weights) need_value "$@" && weights=$2 ;;
    --detector) need_value "$@" && detector=$2 ;;
    --package) need_value "$@" && package=$2 ;;
    --python) need_value "$@" && python=$2 ;;
    --root) need_value "$@" && set_root "$2" ;;
    -*) unknown_argument "$1" ;;
    *)
      [[ -z $bundle ]] || unknown_argument "$1"
      bundle=$(realpath -m -- "$1") && shift && continue
      ;;
  esac
  shift 2
done

[[ -n $bundle ]] || fail "Name the folder to make. See --help."
[[ ! -e $bundle ]] || fail "$bundle exists. Remove it, or name a new folder."
[[ -f $weights ]] || fail "A bundle needs the starting weights. Give their file with --weights FILE."
[[ -z $detector || $detector == none || -f $detector ]] ||
  fail "There is no file $detector. Check --detector."
read_jetpack
need_python "$python"

# It gets its name when it is whole, so nobody walks off with half of one.
mkdir -p "${bundle%/*}/"
partial=$(mktemp -d "$bundle.partial-XXXX")
trap 'rm -rf "$partial"' EXIT
serving=$CURRENT
[[ -d $serving ]] || serving=$PREFIX
"$python" -I "$SCRIPTS/packages.py" bundle "$partial" --package "$package" \
  --serving "$serving" --root "$ROOT/" --l4t "${L4T:-0}" "${choices[@]}"
mkdir "$partial/firmware_scripts"
cp "$SCRIPTS"/*.{sh,py,service,rules,default} "$partial/firmware_scripts"
cat -- "$weights" >"$partial/weights"
if [[ -z $detector ]] && ! compgen -G "$partial/*/torch-*.whl" >/dev/null; then
  say "The bundle has no detector. With no torch, give the one that \`edge-agoe models export\` writes."
elif [[ -z $detector ]]; then
  "$python" -I "$SCRIPTS/detector.py" "$partial/detector" ||
    say "The bundle has no detector. To add one, make it again with a network or --detector FILE."
elif [[ $detector != none ]]; then
  cat -- "$detector" >"$partial/detector"
fi
platform_of "$python" >"$partial/platform"
sums=$(cd "$partial" && find . -type f -printf '%P\0' | sort -z | xargs -0 sha256sum)
printf '%s\n' "$sums" >"$partial/SHA256SUMS"
chmod 755 "$partial" 2>/dev/null || true # FAT has no modes
mv -T "$partial" "$bundle"
system sync --file-system "$bundle"
say "The bundle is for $(<"$bundle/platform"). Copy the folder to the station, and run in it:"
say "  sudo bash firmware_scripts/install.sh"
