#!/bin/bash
# Prints daemonset.yaml: the namespace, then the chart with its defaults.
set -euo pipefail
cd "$(dirname "$0")"
cat <<'YAML'
# All of podlinger, for one "kubectl apply". Written by "make manifest" from the chart's defaults.
apiVersion: v1
kind: Namespace
metadata:
  name: podlinger
  labels:
    # hostPID and hostPath are beyond the baseline level.
    pod-security.kubernetes.io/enforce: privileged
YAML
helm template podlinger chart --namespace podlinger --no-hooks --kube-version 1.34.0 | grep -Ev '^(# Source: |$)'
