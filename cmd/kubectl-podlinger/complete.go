package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
)

// complete offers the names of a core resource.
func (c *connection) complete(resource string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
		names, _ := c.list(cmd.Context(), resource) // a shell has no use for the error
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) || slices.Contains(given, name) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func (c *connection) list(ctx context.Context, resource string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	config, err := c.flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namespace := ""
	if resource == "pods" {
		if namespace, err = c.namespace(); err != nil {
			return nil, err
		}
	}
	list, err := client.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}

func (c *connection) completeFlags(root *cobra.Command) {
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("namespace", c.complete("namespaces"))
	_ = root.RegisterFlagCompletionFunc("agent-namespace", c.complete("namespaces"))
	_ = root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := c.flags.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}
