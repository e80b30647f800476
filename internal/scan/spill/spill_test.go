package spill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

func tables() (all []design.Table, source, target *design.Table) {
	all = []design.Table{
		{Name: "source", Partition: design.Attribute{Name: "pk", Type: design.String}},
		{Name: "a target", Partition: design.Attribute{Name: "b", Type: design.Binary}, Sort: &design.Attribute{Name: "n", Type: design.Number}},
	}
	return all, &all[0], &all[1]
}

func sourceItem(i int) design.Item {
	return design.Item{"pk": &types.AttributeValueMemberS{Value: strconv.Itoa(i)}}
}

func targetItem(key, value int) design.Item {
	return design.Item{
		"b": &types.AttributeValueMemberB{Value: []byte{0, byte(key)}},
		"n": &types.AttributeValueMemberN{Value: strconv.Itoa(key)},
		"v": &types.AttributeValueMemberN{Value: strconv.Itoa(value)},
	}
}

func sourceID(item design.Item) string { return item["pk"].(*types.AttributeValueMemberS).Value }

// suspects describes each mismatch as "key [sources] found", sorted.
func suspects(ctx context.Context, p *Comparison, scans ...string) ([]string, error) {
	var all []string
	for partition := range Partitions {
		for m, err := range p.Suspects(ctx, partition, scans...) {
			if err != nil {
				return nil, err
			}
			if m.Flagged {
				all = append(all, "flagged "+sourceID(m.Target.Key))
				continue
			}
			var sources []string
			for _, s := range m.Sources {
				sources = append(sources, sourceID(s.Key))
			}
			slices.Sort(sources)
			all = append(all, fmt.Sprint(m.Target.Key["n"].(*types.AttributeValueMemberN).Value, " ", sources, " ", m.Found))
		}
	}
	slices.Sort(all)
	return all, nil
}

func TestJoinAgreesWithMaps(t *testing.T) {
	dir, runs := Dir(t.TempDir()), 0
	all, source, target := tables()
	rapid.Check(t, func(t *rapid.T) {
		runs++
		p, err := Open(t.Context(), dir, strconv.Itoa(runs), all)
		if err != nil {
			t.Fatal(err)
		}
		p.objectBytes, p.joinBytes = rapid.IntRange(200, 2000).Draw(t, "object"), rapid.IntRange(150, 1000).Draw(t, "join")
		type claim struct{ source, value int }
		wants, founds := map[int]map[claim]bool{}, map[int]map[int]bool{}
		for key := range 12 {
			wants[key], founds[key] = map[claim]bool{}, map[int]bool{}
		}
		n := int64(rapid.IntRange(0, 40).Draw(t, "entries"))
		for page := range n + 1 {
			b := &Batch{tables: p.tables}
			key, c := rapid.IntRange(0, 11).Draw(t, "key"), claim{rapid.IntRange(0, 1).Draw(t, "source"), rapid.IntRange(0, 1).Draw(t, "value")}
			if rapid.Bool().Draw(t, "wanted") {
				b.Want(target, targetItem(key, c.value), source, sourceItem(c.source))
				wants[key][c] = true
			} else {
				b.Found(target, targetItem(key, c.value))
				founds[key][c.value] = true
			}
			if err := p.commit(t.Context(), b.data, mark{"scan", 1, 0, page, bulk.Cursor{Pages: page + 1, Done: page == n}}); err != nil {
				t.Fatal(err)
			}
		}
		var want []string
		for key, claims := range wants {
			sources, equal := map[string]bool{}, false
			for c := range claims {
				sources[strconv.Itoa(c.source)], equal = true, founds[key][c.value]
			}
			if entries := len(claims) + len(founds[key]); entries > 0 && (entries != 2 || !equal) {
				want = append(want, fmt.Sprint(key, " ", slices.Sorted(maps.Keys(sources)), " ", len(founds[key]) > 0))
			}
		}
		slices.Sort(want)
		errFlush := p.flush(t.Context())
		got, err := suspects(t.Context(), p, "scan")
		if err = errors.Join(errFlush, err); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	})
}

// fixture has a table of 200 items. Each wants one target item, which is found
// as wanted, but for item 7. Item 9 is flagged.
type fixture struct {
	t     *testing.T
	dir   Dir
	job   bulk.Job
	seen  atomic.Int64
	after func(seen int64)
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	direct, proxy := emulatortest.Client(t), emulatortest.Proxy(t, faults.Options{Seed: 1})
	proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(10))
	f := &fixture{t: t, dir: Dir(t.TempDir()), after: func(int64) {}}
	f.job = bulk.Job{Pacer: pace.New(dynamodb.NewFromConfig(proxy.Config())), Table: emulatortest.Table(t, direct), Segments: 4}
	for first := 0; first < 200; first += 25 {
		var puts []types.WriteRequest
		for i := range 25 {
			puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: sourceItem(first + i)}})
		}
		_, err := direct.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{f.job.Table: puts}})
		f.must(err)
	}
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) open() *Comparison {
	all, _, _ := tables()
	p, err := Open(f.t.Context(), f.dir, "stage/pass", all)
	f.must(err)
	p.objectBytes = 2000
	return p
}

func (f *fixture) scan(ctx context.Context, p *Comparison) error {
	_, source, target := tables()
	return p.Scan(ctx, "scan", f.job, func(item design.Item, b *Batch) error {
		f.after(f.seen.Add(1))
		i, err := strconv.Atoi(sourceID(item))
		if b.Want(target, targetItem(i, 0), source, item); i != 7 {
			b.Found(target, targetItem(i, 0))
		}
		if i == 9 {
			b.Flag(source, item)
		}
		return err
	})
}

func (f *fixture) wantResult() {
	f.t.Helper()
	p := f.open()
	got, err := suspects(f.t.Context(), p, "scan")
	if items, _ := p.Scanned("scan"); err != nil || items != 200 || !slices.Equal(got, []string{"7 [7] false", "flagged 9"}) {
		f.t.Errorf("got %q and %v, from %d items", got, err, items)
	}
}

func (f *fixture) wantIncomplete() {
	f.t.Helper()
	if _, err := suspects(f.t.Context(), f.open(), "scan"); err == nil || !strings.Contains(err.Error(), "not complete") {
		f.t.Errorf("got %v, want a refusal", err)
	}
}

func (f *fixture) files() []string {
	files, err := filepath.Glob(f.dir.path("stage/pass/*"))
	f.must(err)
	return files
}

func TestStopAndResume(t *testing.T) {
	f, stop := newFixture(t), make(chan struct{})
	f.job.Stop, f.after = stop, func(seen int64) {
		if seen == 60 {
			close(stop)
		}
	}
	if err := f.scan(t.Context(), f.open()); !errors.Is(err, bulk.ErrStopped) {
		t.Fatalf("got %v, want ErrStopped", err)
	}
	f.wantIncomplete()
	f.job.Stop, f.job.Segments = nil, 5
	if err := f.scan(t.Context(), f.open()); err == nil {
		t.Error("the number of segments changed")
	}
	f.job.Segments = 0
	f.must(f.scan(t.Context(), f.open()))
	if f.wantResult(); f.seen.Load() != 200 {
		t.Errorf("%d items were read", f.seen.Load())
	}
	if f.must(f.open().Remove(t.Context())); len(f.files()) > 0 {
		t.Error("files were left")
	}
}

// A kill loses the last objects, and worse accidents any other.
func TestWhatIsLostIsScannedAgain(t *testing.T) {
	f := newFixture(t)
	f.must(f.scan(t.Context(), f.open()))
	for _, i := range []int{len(f.files()) - 2, 0, 3} {
		f.must(os.Remove(f.files()[i]))
		if i == 0 {
			f.wantIncomplete()
		}
		f.must(f.scan(t.Context(), f.open()))
		f.wantResult()
	}
}

func TestWorkersMayOverlap(t *testing.T) {
	f := newFixture(t)
	a, b := f.open(), f.open()
	f.job.Only = []int{0, 1, 2}
	f.must(f.scan(t.Context(), a))
	f.wantIncomplete()
	f.job.Only = []int{2, 3}
	f.must(f.scan(t.Context(), b))
	f.wantResult()
}

func TestDamageIsNoticed(t *testing.T) {
	f := newFixture(t)
	f.must(f.scan(t.Context(), f.open()))
	file := f.files()[0]
	data, err := os.ReadFile(file)
	f.must(err)
	all, _, _ := tables()
	for name, damaged := range map[string][]byte{
		"empty": nil, "short": data[:len(data)-1], "header": append([]byte{' '}, data[1:]...),
		"entry": append(slices.Clone(data[:len(data)-1]), ^data[len(data)-1]),
	} {
		f.must(os.WriteFile(file, damaged, 0o600))
		p, err := Open(t.Context(), f.dir, "stage/pass", all)
		if err == nil {
			_, err = suspects(t.Context(), p, "scan")
		}
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v, want ErrDamaged", name, err)
		}
	}
}

func TestOneKeyThatManyWant(t *testing.T) {
	all, source, target := tables()
	p, err := Open(t.Context(), Dir(t.TempDir()), "pass", all)
	if err != nil {
		t.Fatal(err)
	}
	p.joinBytes = 1000
	b := &Batch{tables: p.tables}
	for i := range 3 * maxEntries {
		b.Want(target, targetItem(1, 0), source, sourceItem(i))
	}
	b.Found(target, targetItem(1, 0))
	if err := errors.Join(p.commit(t.Context(), b.data, mark{"scan", 1, 0, 0, bulk.Cursor{Pages: 1, Done: true}}), p.flush(t.Context())); err != nil {
		t.Fatal(err)
	}
	got, err := suspects(t.Context(), p, "scan")
	if err != nil || len(got) != 1 || len(strings.Fields(got[0])) != 2+maxEntries || !strings.HasSuffix(got[0], "true") {
		t.Errorf("got %.100q and %v", got, err)
	}
}
