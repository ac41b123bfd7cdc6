#!/bin/sh
# usage: list-pods.sh NODE FILE [SECONDS]
# Writes the node's opted-in pods for `hotfeed agent --pods FILE`: once, or again and again with a pause between.
set -eu
node=$1 file=$2 pause=${3:-}

# The API server allows no space or line break in any of these values.
line='{.metadata.uid} service={.metadata.labels.hotfeed/service} namespace={.metadata.namespace}{"\n"}'

# Without --kubeconfig, a kubectl that finds no account would ask whatever listens on localhost:8080.
control() {
    kubectl --kubeconfig "$(dirname "$0")/kubeconfig" --request-timeout 60s "$@"
}

# With resourceVersion=0 the API server answers from its cache, which it indexes by node. Without, it may read every
# pod from etcd. Only --raw can ask for that, and it formats nothing, so `annotate --local` does, with no request.
query="resourceVersion=0&fieldSelector=spec.nodeName%3D$node&labelSelector=hotfeed/service,hotfeed/service!%3D"

list() {
    pods=$(control get --raw "/api/v1/pods?$query") &&
        printf '%s\n' "$pods" | control annotate --local --filename - unused- --output "jsonpath=$line" >"$file.new" &&
        mv "$file.new" "$file"
}

while [ -n "$pause" ]; do
    list || echo "cannot list the pods of $node; the last list stays in force" >&2
    sleep "$pause"
done
list
