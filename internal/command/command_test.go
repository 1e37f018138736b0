package command

import (
	"strings"
	"testing"
)

func TestRuns(t *testing.T) {
	shell := func(line string) []string { return []string{"sh", "-c", line} }
	for _, c := range []struct {
		command []string
		process string
		want    bool
	}{
		{[]string{"sleep", "5"}, "/bin/sleep 5", true},
		{[]string{"sleep", "5"}, "sleep 50", false},
		{[]string{"sleep", "5"}, "sleep", false},
		{[]string{"/check.sh", "-q"}, "/bin/sh -e /check.sh -q", true},
		{shell("exec curl -f localhost"), "curl -f localhost", true},
		{shell(`timeout 5 redis-cli -a "$PASSWORD" ping >/dev/null 2>&1 || exit 1`), "redis-cli -a open sesame ping", true},
		{shell("test $(cat /tmp/n) -gt 0"), "cat /tmp/n", true},
		{shell("curl localhost | grep ok"), "grep other", false},
		{shell("true # sleep 5"), "sleep 5", false},
		{nil, "sleep", false},
	} {
		if New(c.command).Runs(strings.Fields(c.process)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestAScriptNamesWhatItStarts(t *testing.T) {
	pattern := New([]string{"/check"}).WithScript("#!/bin/sh\nif true; then /usr/bin/a-very-long-program-name -x & fi\n")
	if args := []string{"a-very-long-program-name", "-x"}; pattern.Runs(args) || !pattern.Names(args) || !pattern.NamesProgram("a-very-long-pro") || pattern.NamesProgram("other") {
		t.Errorf("got %+v", pattern)
	}
}

func TestExpand(t *testing.T) {
	lookup := func(name string) (string, bool) { return "$(B)", name == "A" || name == "B" }
	if got := Expand("$(A) $$(A) $(C) $A $(", lookup); got != "$(B) $(A) $(C) $A $(" {
		t.Errorf("got %q", got)
	}
}

// Any command is recognised as itself.
func FuzzCommand(f *testing.F) {
	f.Add(`a "$(b `+"`c`"+`)" 2>&1 | d & # e`, "b c")
	f.Fuzz(func(t *testing.T, line, other string) {
		command := []string{"sh", "-c", line}
		pattern := New(command).WithScript(other)
		if pattern.Names(strings.Fields(other)); !pattern.Runs(command) {
			t.Error("it is not")
		}
	})
}

// Doubling each "$" protects any word, and a value is not expanded again.
func FuzzExpand(f *testing.F) {
	f.Add("$(A) $$(A) $(")
	f.Fuzz(func(t *testing.T, word string) {
		lookup := func(string) (string, bool) { return word, true }
		if got := Expand(strings.ReplaceAll(word, "$", "$$")+"$(A)", lookup); got != word+word {
			t.Errorf("got %q", got)
		}
	})
}
