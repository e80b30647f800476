package store_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestLinksNoInfrastructure(t *testing.T) {
	t.Parallel()
	linked := string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../access-patterns").Output())(t))
	same(t, strings.Contains(linked, "keyshift/internal/engine\n"), true)
	heavy := regexp.MustCompile(`(?m)^testing$|.*(aws-cdk|jsii|cobra|aws-lambda-go|keyshift/(migrations|constructs|cli|internal/(local|bulk|faults))).*`)
	same(t, heavy.FindAllString(linked, -1), nil)
}
