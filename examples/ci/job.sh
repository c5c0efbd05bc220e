#!/bin/sh
# Tests an image on a cluster of its own, and leaves nothing behind. Run it as root:
#
#   docker build -t app:dev .
#   docker save app:dev | sudo examples/ci/job.sh
set -eu

MINKE_DATA_DIR=$(mktemp -d /var/lib/minke-job.XXXXXX)
export MINKE_DATA_DIR KUBECONFIG="$MINKE_DATA_DIR/admin.conf"
trap '[ $? = 0 ] || kubectl describe pods || true; minke reset --yes' EXIT

minke image import -
minke up --detach -f "$(dirname "$0")/app.yaml"
kubectl rollout status deployment/app --timeout 60s

# The test itself. Its exit status is the job's.
kubectl run test --image app:dev --restart Never --attach --quiet --command -- wget -qO- http://app
