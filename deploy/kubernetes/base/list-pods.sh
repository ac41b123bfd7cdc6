#!/bin/sh
# usage: list-pods.sh NODE FILE [SECONDS]
# Writes the node's opted-in pods for `hotfeed agent --pods FILE`: once, or again and again with a pause between.
set -eu
node=$1 file=$2 pause=${3:-}

# The API server allows no space or line break in any of these values.
line='{.metadata.uid} service={.metadata.labels.hotfeed/service} namespace={.metadata.namespace}{"\n"}'

# Without --kubeconfig, a kubectl that finds no account would ask whatever listens on localhost:8080.
list() {
    kubectl --kubeconfig "$(dirname "$0")/kubeconfig" --request-timeout 60s \
        get pods --all-namespaces --field-selector "spec.nodeName=$node" \
        --selector 'hotfeed/service,hotfeed/service!=' --output "jsonpath={range .items[*]}$line{end}" >"$file.new" &&
        mv "$file.new" "$file"
}

while [ -n "$pause" ]; do
    list || echo "cannot list the pods of $node; the last list stays in force" >&2
    sleep "$pause"
done
list
