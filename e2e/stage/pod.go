package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/utils/ptr"
)

// PodsDir holds the manifests that stand in for the API server on the runtime tier.
const PodsDir = "/run/pods"

// Pod is a pod that the test runs through CRI, as kubelet would.
type Pod struct {
	*corev1.Pod
	SandboxID string
	IDs       map[string]string // by container name

	stage     *Stage
	config    *runtimeapi.PodSandboxConfig
	sandboxes []string
	probing   sync.WaitGroup
	endProbes context.CancelFunc
}

// Start lists a pod, runs it and probes it. It is removed when the test ends.
func (s *Stage) Start(t T, name, spec string) *Pod {
	t.Helper()
	pod := s.Admit(t, Manifest(t, name, spec))
	pod.Launch(t)
	pod.StartProbes()
	return pod
}

// Admit gives a pod its UID and lists it, unless it is static. Nothing runs yet.
func (s *Stage) Admit(t T, manifest *corev1.Pod) *Pod {
	t.Helper()
	if manifest.UID == "" {
		manifest.UID = uuid.NewUUID()
	}
	p := &Pod{Pod: manifest, stage: s, IDs: map[string]string{}, endProbes: func() {}}
	t.Cleanup(func() { p.Remove(t) })
	if manifest.Annotations["kubernetes.io/config.source"] != "file" {
		p.List(t)
	}
	return p
}

// List writes the pod's manifest where the agent reads it.
func (p *Pod) List(t T) {
	t.Helper()
	encoded, err := json.Marshal(p.Pod)
	Must(t, err)
	p.stage.Write(t, PodsDir+"/"+p.Name+".json", string(encoded))
}

// Forget removes the manifest, as a forced deletion removes the API object.
func (p *Pod) Forget(t T) {
	t.Helper()
	p.stage.Sh(t, "rm -f %s/%s.json", PodsDir, p.Name)
}

// MarkDeleted puts the pod in Terminating.
func (p *Pod) MarkDeleted(t T) {
	t.Helper()
	p.DeletionGracePeriodSeconds = p.Spec.TerminationGracePeriodSeconds
	p.DeletionTimestamp = ptr.To(metav1.NewTime(time.Now().Add(time.Duration(*p.DeletionGracePeriodSeconds) * time.Second)))
	p.List(t)
}

// Cgroup returns the pod's cgroup, named as kubelet's driver would.
func (p *Pod) Cgroup() string {
	if p.stage.Config.Driver == "systemd" {
		return "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" + strings.ReplaceAll(string(p.UID), "-", "_") + ".slice"
	}
	return "/kubepods/besteffort/pod" + string(p.UID)
}

// CgroupDir returns the directory of the pod's cgroup. The controller matters on v1 alone.
func (p *Pod) CgroupDir(controller string) string {
	if p.stage.Config.Cgroup == 2 {
		return "/sys/fs/cgroup" + p.Cgroup()
	}
	return "/sys/fs/cgroup/" + controller + p.Cgroup()
}

// Launch starts a sandbox and the containers, without probes.
func (p *Pod) Launch(t T) {
	t.Helper()
	p.RunSandbox(t)
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		p.RunContainer(t, container)
	}
}

func (p *Pod) namespaces() *runtimeapi.NamespaceOption {
	options := &runtimeapi.NamespaceOption{Pid: runtimeapi.NamespaceMode_CONTAINER}
	if p.Spec.HostNetwork {
		options.Network = runtimeapi.NamespaceMode_NODE
	}
	if p.Spec.HostPID {
		options.Pid = runtimeapi.NamespaceMode_NODE
	} else if ptr.Deref(p.Spec.ShareProcessNamespace, false) {
		options.Pid = runtimeapi.NamespaceMode_POD
	}
	return options
}

// RunSandbox starts the pod's next sandbox, and leaves any earlier one as it is.
func (p *Pod) RunSandbox(t T) {
	t.Helper()
	p.stage.starting <- struct{}{}
	defer func() { <-p.stage.starting }()
	p.config = &runtimeapi.PodSandboxConfig{
		Metadata:    &runtimeapi.PodSandboxMetadata{Name: p.Name, Namespace: p.Namespace, Uid: string(p.UID), Attempt: uint32(len(p.sandboxes))},
		Annotations: p.Annotations,
		Linux: &runtimeapi.LinuxPodSandboxConfig{CgroupParent: p.Cgroup(),
			SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: p.namespaces(), Privileged: true}},
	}
	reply, err := p.stage.CRI.RunPodSandbox(context.Background(), &runtimeapi.RunPodSandboxRequest{Config: p.config, RuntimeHandler: ptr.Deref(p.Spec.RuntimeClassName, "")})
	Must(t, err)
	p.SandboxID, p.sandboxes = reply.PodSandboxId, append(p.sandboxes, reply.PodSandboxId)
}

// RunContainer starts one container in the pod's sandbox. Each volume mount is the node's path of that name.
func (p *Pod) RunContainer(t T, container corev1.Container) {
	t.Helper()
	p.stage.starting <- struct{}{}
	defer func() { <-p.stage.starting }()
	security := &runtimeapi.LinuxContainerSecurityContext{NamespaceOptions: p.namespaces()}
	if given := container.SecurityContext; given != nil {
		security.Privileged = ptr.Deref(given.Privileged, false)
		if given.RunAsUser != nil {
			security.RunAsUser = &runtimeapi.Int64Value{Value: *given.RunAsUser}
		}
		if profile := given.AppArmorProfile; profile != nil && profile.LocalhostProfile != nil {
			security.Apparmor = &runtimeapi.SecurityProfile{ProfileType: runtimeapi.SecurityProfile_Localhost, LocalhostRef: *profile.LocalhostProfile}
		} else if profile != nil {
			security.Apparmor = &runtimeapi.SecurityProfile{ProfileType: runtimeapi.SecurityProfile_Unconfined}
		}
	}
	config := &runtimeapi.ContainerConfig{Metadata: &runtimeapi.ContainerMetadata{Name: container.Name}, Image: &runtimeapi.ImageSpec{Image: container.Image},
		Command: container.Command, Linux: &runtimeapi.LinuxContainerConfig{SecurityContext: security}}
	for _, variable := range container.Env {
		config.Envs = append(config.Envs, &runtimeapi.KeyValue{Key: variable.Name, Value: []byte(variable.Value)})
	}
	for _, mount := range container.VolumeMounts {
		config.Mounts = append(config.Mounts, &runtimeapi.Mount{HostPath: mount.MountPath, ContainerPath: mount.MountPath})
	}
	ctx := context.Background()
	created, err := p.stage.CRI.CreateContainer(ctx, &runtimeapi.CreateContainerRequest{PodSandboxId: p.SandboxID, Config: config, SandboxConfig: p.config})
	Must(t, err)
	_, err = p.stage.CRI.StartContainer(ctx, &runtimeapi.StartContainerRequest{ContainerId: created.ContainerId})
	Must(t, err)
	p.IDs[container.Name] = created.ContainerId
}

// Stop asks the runtime once to stop a container, with the pod's grace period.
func (p *Pod) Stop(name string) error {
	grace := *p.Spec.TerminationGracePeriodSeconds
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(grace+20)*time.Second)
	defer cancel()
	_, err := p.stage.CRI.StopContainer(ctx, &runtimeapi.StopContainerRequest{ContainerId: p.IDs[name], Timeout: grace})
	return err
}

// StopSandbox asks the runtime once to stop the sandbox.
func (p *Pod) StopSandbox() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err := p.stage.CRI.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: p.SandboxID})
	return err
}

// Status returns what the runtime says of a container.
func (p *Pod) Status(t T, name string) *runtimeapi.ContainerStatus {
	t.Helper()
	reply, err := p.stage.CRI.ContainerStatus(context.Background(), &runtimeapi.ContainerStatusRequest{ContainerId: p.IDs[name]})
	Must(t, err)
	return reply.Status
}

// Exited reports whether the runtime has seen a container end.
func (p *Pod) Exited(t T, name string) bool {
	t.Helper()
	return p.Status(t, name).State == runtimeapi.ContainerState_CONTAINER_EXITED
}

// PID returns the node's PID of a container's or a sandbox's first process.
func (s *Stage) PID(t T, id string) string {
	t.Helper()
	return s.Sh(t, "cat /run/containerd/io.containerd.runtime.v2.task/k8s.io/%s/init.pid", id)
}

// ShimPID returns the PID of a sandbox's shim.
func (s *Stage) ShimPID(t T, sandbox string) string {
	t.Helper()
	return s.Sh(t, "pgrep -f '^[^ ]*containerd-shim.* -id %s'", sandbox)
}

// Remove takes the pod off the node, whatever has been done to it.
func (p *Pod) Remove(t T) {
	t.Helper()
	p.endProbes()
	// The node's own SIGKILL gets past most staged faults.
	p.stage.Sh(t, `dir=%s; [ -d $dir ] || exit 0
		[ ! -e $dir/cgroup.kill ] || echo 1 >$dir/cgroup.kill
		kill -KILL $(find $dir -name cgroup.procs -exec cat {} +) 2>/dev/null || true`, p.CgroupDir("pids"))
	p.probing.Wait()
	for _, id := range p.sandboxes {
		var err error
		if !Within(time.Minute, func() bool {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			_, _ = p.stage.CRI.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: id}) // it may be gone already
			_, err = p.stage.CRI.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id})
			return err == nil
		}) {
			t.Errorf("%v", errors.Join(fmt.Errorf("removing %s", p.Name), err))
		}
	}
	p.sandboxes = nil
	p.stage.Sh(t, `case %s in *.slice) systemctl stop "$(basename %[1]s)" ;; esac
		for dir in /sys/fs/cgroup%[1]s /sys/fs/cgroup/*%[1]s; do [ ! -d $dir ] || find $dir -depth -type d -delete; done
		rm -f %s/%s.json`, p.Cgroup(), PodsDir, p.Name)
}
