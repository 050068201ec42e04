#!/usr/bin/env bash
# Exits 1 if the bug shows, 0 if it does not, and 2 if that cannot be told. issue.md says which cluster it needs.
# Its nodes have no kubelet, so this script updates their status and Leases. It removes what it has created.
set -Eeuo pipefail
shopt -s lastpipe || { echo "Cannot tell: this needs bash 4.4 or later." >&2; exit 2; }
cd "$(dirname "$0")"

WAIT_S=${WAIT_S:-60}
# Twice the scheduler's longest backoff.
LASTING_S=${LASTING_S:-20}

created=()
heartbeats=()

cannot_tell() {
  echo "Cannot tell: $1" >&2
  exit 2
}

clean_up() {
  trap - ERR
  set +e
  kill "${heartbeats[@]}" 2>/dev/null
  for ((i = ${#created[@]} - 2; i >= 0; i -= 2)); do
    k "${created[i]}" delete "${created[i + 1]}" --wait=false --grace-period=0 --force
    k "${created[i]}" patch "${created[i + 1]}" --type=merge --patch='{"metadata":{"finalizers":null}}'
  done >/dev/null 2>&1
}

# In each function below, the first two arguments are a namespace, which may be empty, and kind/name.
k() { kubectl --namespace="${1:-default}" "${@:2}"; }
change() { k "$1" patch "$2" --type=merge --patch="$(cat)" "${@:3}"; }
remove() { k "$1" delete "$2" --wait=false --ignore-not-found "${@:3}" 2>/dev/null; }

create() {
  k "$1" create --filename=-
  created+=("$1" "$2")
}

# shellcheck disable=SC2016
state() {
  local words='present'
  case $2 in
    pod/*) words='{{if .spec.nodeName}}bound to {{.spec.nodeName}}{{else}}{{$reason := "untried"}}
{{- range .status.conditions}}{{if eq .type "PodScheduled"}}{{$reason = .reason}}{{end}}{{end}}{{$reason}}
{{- with .status.nominatedNodeName}}, nominated to {{.}}{{end}}{{end}}' ;;
    persistentvolume*) words='{{or .status.phase "Pending"}}{{range $key, $node := .metadata.annotations}}
{{- if eq $key "volume.kubernetes.io/selected-node"}}, selected for {{$node}}{{end}}{{end}}' ;;
  esac
  words=$(k "$1" get "$2" --ignore-not-found \
    --output="go-template=$words{{if .metadata.deletionTimestamp}}, terminating{{end}}") || exit 2
  echo "${words:-gone}"
}

# Succeeds if the object reaches one of the given states. Leaves its last state in $now.
reaches() {
  local deadline=$((SECONDS + WAIT_S)) wanted
  while now=$(state "$1" "$2") || cannot_tell "kubectl could not read $2."; do
    for wanted in "${@:3}"; do
      [[ $now == "$wanted" ]] && return 0
    done
    # A pod that is bound goes nowhere else.
    [[ $SECONDS -ge $deadline || ($now == "bound to"* && "${*:3}" != *"$now"* && "${*:3}" != *gone*) ]] && return 1
    sleep 0.2
  done
}

await() {
  reaches "$@" || cannot_tell "$2 is $now, and should be $3 before the next step."
  echo "$2 is $now"
}

verdict() {
  echo "$1"
  exit "$2"
}

shows_if_reached() {
  reaches "$@" || verdict "The bug does not show: $2 is $now." 0
  verdict "The bug shows: $2 is $now." 1
}

shows_if_lasting() {
  reaches "$@" || verdict "The bug does not show: $2 is $now." 0
  local deadline=$((SECONDS + LASTING_S))
  while [[ $SECONDS -lt $deadline ]]; do
    sleep 1
    WAIT_S=0 reaches "$@" || verdict "The bug does not show: $2 is $now." 0
  done
  verdict "The bug shows: $2 is still $now after $LASTING_S s." 1
}

# Prints file $1 with this cluster's uids. Further arguments come in threes: a recorded uid, a namespace and kind/name.
manifest() {
  local text uid
  text=$(<"$1")
  shift
  while (($#)); do
    uid=$(k "$2" get "$3" --ignore-not-found --output='jsonpath={.metadata.uid}')
    text=${text//"uid: $1"/"uid: ${uid:-$1}"}
    text=${text//"\"uid\": \"$1"/"\"uid\": \"${uid:-$1}"}
    shift 3
  done
  echo "$text"
}

post() { kubectl create --raw="$1" --filename=- >/dev/null; }

# The scheduler's queue cannot be read, and a retry that is still due would hide a missed wake-up.
let_backoff_pass() { sleep 4; }

await_service_account() {
  reaches "$1" serviceaccount/default present || cannot_tell "namespace $1 got no service account."
}

# Checks that scheduler $2 works in namespace $1. Without a scheduler, a pod would stay untried too.
probe_scheduler() {
  echo "{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"metadata\": {\"name\": \"probe\"}, \"spec\": {
    \"schedulerName\": \"$2\", \"containers\": [{\"name\": \"probe\", \"image\": \"probe\"}]}}" | create "$1" pod/probe
  await "$1" pod/probe Unschedulable SchedulerError
  remove "$1" pod/probe
}

# Renews the node's lease as a kubelet does, or the node would be tainted after a minute.
keep_alive() {
  local lease="{\"apiVersion\": \"coordination.k8s.io/v1\", \"kind\": \"Lease\", \"metadata\": {\"name\": \"$1\"}"
  while echo "$lease, \"spec\": {\"renewTime\": \"$(date -u +%Y-%m-%dT%H:%M:%S.000000Z)\"}}" |
    k kube-node-lease apply --filename=-; do
    sleep 10
  done >/dev/null 2>&1 &
  heartbeats+=($!)
  created+=(kube-node-lease "lease/$1")
  local deadline=$((SECONDS + WAIT_S))
  while [[ $(kubectl get "node/$1" --output='jsonpath={.spec.taints[*].key}') == *not-ready* ]]; do
    [[ $SECONDS -lt $deadline ]] || cannot_tell "node $1 stays tainted as not ready."
    sleep 0.2
  done
}

trap clean_up EXIT
trap 'cannot_tell "the command in line $LINENO has failed."' ERR
trap 'cannot_tell "it was interrupted."' INT TERM

[[ -n ${KUBECONFIG:-} ]] || cannot_tell "name a throwaway cluster in KUBECONFIG."
open_nodes=$(kubectl get nodes --field-selector=spec.unschedulable=false --output=name)
[[ -z $open_nodes ]] || cannot_tell "its pods could land on your own nodes. Cordon those first: $open_nodes"

# STEPS
