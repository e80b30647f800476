package fanout_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/migrations/fanout"
)

func TestParseLocation(t *testing.T) {
	for url, want := range map[string]string{
		"s3://files": "s3://files/", "s3://files/": "s3://files/", "s3://my.files/a b/c/": "s3://my.files/a b/c/",
		"files/a": "", "s3://": "", "s3:///a": "", "https://files/a": "", "s3://Files": "",
	} {
		if l, err := fanout.ParseLocation(url); (err != nil) != (want == "") || err == nil && l.String() != want {
			t.Errorf("%s: got %s and %v, want %q", url, l, err, want)
		}
	}
}

// A short read means damaged files, which would throw a whole comparison away.
func TestABrokenDownloadIsTriedAgain(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/files/team/spill/a" || r.Header.Get("Range") != "bytes=3-6" {
			t.Errorf("asked for %s of %s", r.Header.Get("Range"), r.URL)
		}
		w.Header().Set("Content-Length", "4")
		w.WriteHeader(http.StatusPartialContent)
		fmt.Fprint(w, "data"[:min(4, 2*calls.Add(1))])
	}))
	defer server.Close()
	at, err := fanout.ParseLocation("s3://files/team")
	if err != nil {
		t.Fatal(err)
	}
	got := make([]byte, 4)
	if err := fanout.NewBucket(emulator.Config(server.URL), at).Read(t.Context(), "spill/a", 3, got); err != nil || string(got) != "data" {
		t.Errorf("got %q, %v", got, err)
	}
}
