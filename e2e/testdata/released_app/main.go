// Command released_app is an application that is built against the first release.
//
//	released_app ENDPOINT PREFIX HISTORY
//
// It freezes its first step in the folder HISTORY, creates its stage, and writes until
// its input ends. For each line of input it reads the route again, waits until each
// writer has made a few more writes, and prints the records that it should then have.
// It exits 1 as soon as a call fails or a read is not what it wrote.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

type (
	sale struct {
		ID     string `dynamodbav:"id"`
		Buyer  string `dynamodbav:"buyer"`
		Seller string `dynamodbav:"seller"`
		Total  int    `dynamodbav:"total"`
		Note   string `dynamodbav:"note"`
	}
	saleKey struct {
		ID string `dynamodbav:"id"`
	}
	party struct {
		Name string `dynamodbav:"party"`
	}
)

var (
	ctx     = context.Background()
	model   = ap.NewModel("market")
	table   = model.Table("sales")
	sales   = ap.NewEntity[sale, saleKey](table, "sale")
	ofParty = ap.NewQuery[party, ap.Unordered](sales, "of_party", ap.AnyOf("party", "buyer", "seller"))
)

func main() {
	config := aws.Config{Region: "us-east-1", BaseEndpoint: &os.Args[1], Credentials: credentials.NewStaticCredentialsProvider("local", "local", "")}
	stage := design.Stage{Name: design.LocalName, Prefix: os.Args[2]}
	history := must(model.Next(nil, "sales", ap.NextOptions{}))
	for name, text := range must(history.Files()) {
		check(os.WriteFile(filepath.Join(os.Args[3], name), text, 0o600))
	}
	runner := must(migrations.New(migrations.Config{History: history, Stage: stage, AWS: config}))
	must(runner.Up(ctx, migrations.UpOptions{}))
	db := must(store.Open(ctx, dynamodb.NewFromConfig(config), model, stage))

	var writers []*writer
	for n := range uint64(2) {
		w := &writer{db, fmt.Sprint("seller", n), rand.New(rand.NewPCG(n, 1)), map[string]sale{}, make(chan string), make(chan map[string]sale)}
		writers = append(writers, w)
		go w.run()
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		check(db.Refresh(ctx))
		all := map[string]sale{}
		for _, w := range writers {
			w.asked <- lines.Text()
			maps.Copy(all, <-w.answer)
		}
		check(json.NewEncoder(os.Stdout).Encode(all))
	}
}

// writer is the only one that writes its seller's sales, so it knows what they are.
type writer struct {
	db     *store.DB
	seller string
	random *rand.Rand
	want   map[string]sale
	asked  chan string
	answer chan map[string]sale
}

func (w *writer) run() {
	for {
		select {
		case <-time.After(40 * time.Millisecond):
			w.write()
		case line := <-w.asked:
			for range 10 {
				w.write()
			}
			if strings.Contains(line, "query") {
				w.query()
			}
			w.answer <- maps.Clone(w.want)
			if strings.Contains(line, "stop") {
				return
			}
		}
	}
}

func (w *writer) write() {
	records, key := store.Of(w.db, sales), saleKey{fmt.Sprint(w.seller, "-", w.random.IntN(12))}
	buyer, note := fmt.Sprint("buyer", w.random.IntN(3)), fmt.Sprint("note", w.random.Int())
	s, exists := w.want[key.ID]
	var send func() error
	switch choice := w.random.IntN(5); {
	case !exists || choice == 0:
		w.want[key.ID] = sale{key.ID, buyer, w.seller, 1, note}
		send = func() error { return records.Put(ctx, w.want[key.ID]) }
	case choice == 1:
		delete(w.want, key.ID)
		send = func() error { return records.Delete(ctx, key) }
	case choice == 2:
		s.Total += 3
		w.want[key.ID] = s
		send = func() error { return records.Add(ctx, key, "total", 3) }
	default:
		s.Buyer, s.Note = buyer, note
		w.want[key.ID] = s
		send = func() error {
			_, err := records.Update(ctx, key, func(s *sale) error {
				s.Buyer, s.Note = buyer, note
				return nil
			})
			return err
		}
	}
	// A mirror's cutover may hold a write, or leave it in doubt. The manual says to read before repeating it.
	for attempt := 1; ; attempt++ {
		failed := send()
		if !errors.Is(failed, store.ErrUnknownOutcome) && !errors.Is(failed, store.ErrBusy) {
			check(failed)
		}
		got, err := records.Consistent().Get(ctx, key)
		read := err == nil || errors.Is(err, store.ErrNotFound)
		if read && got == w.want[key.ID] {
			return
		}
		if !read || failed == nil || attempt == 5 {
			log.Fatalf("read %v, %v after writing %v: %v", got, err, w.want[key.ID], failed)
		}
	}
}

func (w *writer) query() {
	found, got := must(store.Query(w.db, ofParty, party{w.seller}).List(ctx)), map[string]sale{}
	for _, s := range found {
		got[s.ID] = s
	}
	if len(found) != len(w.want) || !maps.Equal(got, w.want) {
		log.Fatalf("a query gives %v, want %v", found, w.want)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
