package kube

import corev1 "k8s.io/api/core/v1"

// AgentSelector selects the agents' pods.
const AgentSelector = "app.kubernetes.io/name=podlinger,app.kubernetes.io/component=agent"

// IsAgent reports whether a selected pod is an agent that has not ended. Anyone
// can copy the labels; hostPID takes the same rights as the agent's.
func IsAgent(pod *corev1.Pod) bool {
	return pod.Spec.HostPID && pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}
