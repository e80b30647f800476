package importer_test

import (
	"strings"
	"testing"
)

// No template can end a time with ":", so the key gets a field of its own, which nothing keeps in step.
func TestAFewSamplesOfALibraryRaiseTheQuestion(t *testing.T) {
	t.Parallel()
	r, err := declare(model("pk", "sk",
		"account:a1 post:2024-01-02T03:04:05.000Z:p1 _type=Post accountId=a1 id=p1 at=2024-01-02T03:04:05.000Z",
		"account:a2 post:2025-06-07T08:09:10.000Z:p2 _type=Post accountId=a2 id=p2 at=2025-06-07T08:09:10.000Z"), "model")
	if err != nil {
		t.Fatal(err)
	}
	if want := "ap.Undecided(`the key \"sk\" seems to be made from \"at\""; !strings.Contains(r.Go, want) {
		t.Errorf("want %s in\n%s", want, r.Go)
	}
}
