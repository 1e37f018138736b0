apiVersion: v2
name: podlinger
description: Finds what should be dead on a Kubernetes node and is not, names the cause, and says what to do
version: 0.0.0 # make dist sets both versions
appVersion: latest
kubeVersion: ">=1.30.0-0"
