package kube_test

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/podlinger/podlinger/internal/kube"
)

const manifest = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers: [{name: app}]\n"

func read(t *testing.T, content string) (names string, err error) {
	t.Helper()
	file := t.TempDir() + "/pods.yaml"
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	files, err := kube.OpenFiles(file, clock)
	pods, _ := files.Pods()
	for _, pod := range pods {
		names += pod.Name
	}
	return names, err
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	two := manifest + "---\n" + strings.Replace(manifest, "name: a}", "name: b}", 1)
	const a, b = `{"metadata":{"name":"a"},"spec":{"containers":[{"name":"app"}]}}`, `{"kind":"Pod","metadata":{"name":"b"},"spec":{"containers":[{"name":"app"}]}}`
	for _, content := range []string{two, "\ufeff---\n# pods\n" + two + "---\n", strings.ReplaceAll(two, "\n", "\r\n"),
		`{"kind":"List","items":[` + a + "," + b + "]}", "{\n\t\"kind\": \"PodList\",\n\t\"items\": [" + a + "," + b + "]}", "[" + a + "," + b + "]"} {
		if names, err := read(t, content); names != "ab" || err != nil {
			t.Errorf("%q gave %q, %v", content, names, err)
		}
	}
}

func TestABadManifestIsNamedAndNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		"":                               "is empty",
		"kind: Deployment":               `line 1: kind is "Deployment", want Pod or List`,
		"kind: Pod\nmetadata: {name: a}": "has no spec.containers",
		manifest + manifest:              "with each key once",
		manifest + "  hostPID: hunter2":  "hostPID is not a valid bool",
		"NAME READY\nweb 1/1":            "want a Pod or a List",
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func FuzzManifests(f *testing.F) {
	f.Add([]byte(manifest))
	f.Add([]byte("kind: List\nitems: &a [{kind: List, items: *a}]"))
	f.Fuzz(func(t *testing.T, content []byte) {
		pods, err := kube.ParseManifests(content)
		if err != nil {
			return
		}
		for _, pod := range pods {
			if reduced := kube.Reduce(pod, clock); reduced.Name == "" || strings.ContainsFunc(reduced.Name, unicode.IsControl) {
				t.Errorf("got %+v", reduced)
			}
		}
	})
}
