#!/usr/bin/env bash
# Trains on a Cloud TPU VM with one host: creates the VM, installs this checkout's last commit, and
# starts the run in the background. Running it again resumes. See README.md beside this file.
set -euo pipefail

usage="Usage: tpu/launch.sh [--dry_run] NAME ZONE FLAG...   The flags are bayesgan-tf's."
accelerator=${ACCELERATOR_TYPE:-v5litepod-8}
# A base image: the tpu-vm-tf-* runtimes are for the TensorFlow that they preinstall. See README.md.
runtime=${RUNTIME_VERSION:-v2-alpha-tpuv5-lite}
python_version=3.13 # The TPU build of TensorFlow has no wheel for a later Python.
venv=venv-$python_version # An existing VM may have an environment of another version.
libtpu_index=https://storage.googleapis.com/libtpu-tf-releases/index.html

dry_run=false
if [[ ${1:-} == --dry_run ]]; then dry_run=true && shift; fi
if [[ $# -lt 3 || $1 == -* || $2 == -* ]]; then echo "$usage" >&2 && exit 2; fi
name=$1 zone=$2
shift 2

run_or_print() {
  if $dry_run; then printf '%q ' "$@" && echo; else "$@"; fi
}
run_vm_command() { run_or_print gcloud compute tpus tpu-vm "$@" --zone="$zone"; }

temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
run_or_print git -C "$(dirname "$0")/.." archive --output="$temporary_directory/bayesgan_tf.tar" HEAD

cat >"$temporary_directory/start.sh" <<END
set -euo pipefail
if pgrep -f bin/bayesgan-tf >/dev/null; then echo "A run is in progress." >&2 && exit 1; fi
rm -rf ~/.bayesgan_tf/source && mkdir -p ~/.bayesgan_tf/source && cd ~/.bayesgan_tf
tar -xf ~/bayesgan_tf.tar -C source
python3 -m pip install --quiet --user uv
python3 -m uv venv --allow-existing --python=$python_version $venv
install_packages() { python3 -m uv pip install --python=$venv --find-links=$libtpu_index "\$@"; }
install_packages --reinstall-package=bayesgan-tf './source[tpu]'
install_packages --reinstall --no-deps 'tensorflow-tpu==2.20.*'
export NEXT_PLUGGABLE_DEVICE_USE_C_API=true
export TF_PLUGGABLE_DEVICE_LIBRARY_PATH=\$PWD/$venv/lib/python$python_version/site-packages/libtpu/libtpu.so
cd ~
nohup .bayesgan_tf/$venv/bin/bayesgan-tf --tpu=local $(printf '%q ' "$@")>>train.log 2>&1 </dev/null &
END

if $dry_run || ! run_vm_command describe "$name" &>/dev/null; then
  run_vm_command create "$name" --accelerator-type="$accelerator" --version="$runtime"
fi
run_vm_command scp "$temporary_directory/bayesgan_tf.tar" "$temporary_directory/start.sh" "$name:"
run_vm_command ssh "$name" --command='bash start.sh'

if $dry_run; then
  echo "# start.sh:" && cat "$temporary_directory/start.sh"
else
  echo "Started: see ~/train.log and ~/runs on $name. The VM is billed until you delete it."
fi
