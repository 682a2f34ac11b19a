#!/usr/bin/env bash
# Runs `sillnet-edge run` on aarch64 under qemu, as on an Orin with four cores offline, and compares
# its labels with this machine's. It needs Debian or Ubuntu, qemu-user-static and uv, and is slow.
#
#   bench/emulate_jetson.sh MODEL SOURCE [FRAMES]
set -euo pipefail
model=$(realpath "$1") source=$(realpath "$2") frames=${3:-3}
cd "$(dirname "$0")/.."
work=${XDG_CACHE_HOME:-$HOME/.cache}/sillnet-edge/aarch64
root=$work/root

if [[ ! -e $work/ready ]]; then
  mkdir -p "$work"/{lists/partial,cache/archives/partial} "$root"
  touch "$work/status"
  # apt gets folders of its own, so this machine's packages are not touched.
  apt=(apt-get --quiet=2 -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache"
    -o APT::Sandbox::User="$(whoami)" -o APT::Keep-Downloaded-Packages=true -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends --yes python3 libstdc++6
  for package in "$work"/cache/archives/*.deb; do dpkg -x "$package" "$root"; done
  version=$(readlink "$root/usr/bin/python3" | sed s/python//)
  uv pip install --quiet --target "$work/site" --python-version "$version" \
    --python-platform aarch64-manylinux_2_35 --requirement pyproject.toml

  # qemu looks for absolute paths under its root first.
  cpus=$root/sys/devices/system/cpu
  mkdir -p "$root/proc" "$cpus"/cpu{0..11}
  echo 0-11 | tee "$cpus/possible" >"$cpus/present"
  echo 0-7 >"$cpus/online"
  for core in {0..7}; do
    printf 'processor\t: %d\nFeatures\t: fp asimd fphp asimdhp asimddp\nCPU implementer\t: 0x41\n' "$core"
    printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd42\nCPU revision\t: 1\n\n'
    mkdir -p "$cpus/cpu$core"/{topology,cpufreq}
    echo "$core" >"$cpus/cpu$core/topology/core_id"
    echo 0 >"$cpus/cpu$core/topology/physical_package_id"
    echo 1497600 >"$cpus/cpu$core/cpufreq/cpuinfo_max_freq"
  done >"$root/proc/cpuinfo"
  touch "$work/ready"
fi

labels() {
  "$@" -m sillnet_edge run -m "$model" --source "$source" --frames "$frames" --backend cpu --json |
    python3 -c 'import json, sys
for line in sys.stdin: print(sorted(str(found["label"]) for found in json.loads(line)["objects"]))'
}
here=$(labels "${PYTHON:-python3}")
there=$(PYTHONPATH=.:$work/site labels qemu-aarch64-static -cpu cortex-a76 -L "$root" "$root/usr/bin/python3")
echo "$there"
diff <(echo "$here") <(echo "$there") && echo "aarch64 gives the same labels"
