package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEachCommandAndFlagIsInTheReference(t *testing.T) {
	reference, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRoot().Commands() {
		wanted := []string{"| `" + cmd.Name()}
		cmd.Flags().AddFlagSet(cmd.InheritedFlags())
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			wanted = append(wanted, "`--"+flag.Name+"`")
		})
		for _, phrase := range wanted {
			if !strings.Contains(string(reference), phrase) {
				t.Errorf("the reference lacks %s", phrase)
			}
		}
	}
}
