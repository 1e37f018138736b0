apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [daemonset.yaml]
# Name your own copy of the image here, or in an overlay.
images: [{name: podlinger, newName: podlinger, newTag: latest}]
