// This program runs in the project that `keyshift init` wrote for the libraries' tables, with no edit.
// It reads what they seeded and writes records of its own, which they then check.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/store"

	m "example.com/app/model"
)

var (
	ctx = context.Background()
	db  *store.DB
)

func main() {
	log.SetFlags(log.Lshortfile)
	client := dynamodb.New(dynamodb.Options{
		Region: "us-east-1", BaseEndpoint: aws.String(os.Getenv("ENDPOINT")), Credentials: credentials.NewStaticCredentialsProvider("local", "local", ""),
	})
	var err error
	db, err = store.Open(ctx, client, m.Model, design.Stage{Name: design.LocalName})
	want(err, nil)
	electroDB()
	toolbox()
	oneTable()
	dynamoose()
}

func want(err, target error) {
	if !errors.Is(err, target) {
		_ = log.Output(2, fmt.Sprintf("got %v, want %v", err, target))
		os.Exit(1)
	}
}

// lists returns an error unless one field of a query's results prints as wanted.
func lists[T any](list func(context.Context) ([]T, error), field func(T) any, wanted string) error {
	records, err := list(ctx)
	var got []any
	for _, r := range records {
		got = append(got, field(r))
	}
	if err == nil && fmt.Sprint(got) != wanted {
		err = fmt.Errorf("the query lists %v, and not %s", got, wanted)
	}
	return err
}

func update[T, K any](e *ap.Entity[T, K], key K, change func(*T)) error {
	_, err := store.Of(db, e).Update(ctx, key, func(r *T) error { change(r); return nil })
	return err
}

func day(year int, month time.Month, day int) time.Time {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func electroDB() {
	id := func(v m.Visit) any { return v.VisitID }
	ofPatient := store.Query(db, m.VisitsBySiteAndPid, m.BySiteAndPid{Site: "North", Pid: "p1"})
	want(lists(ofPatient.List, id, "[V11x V01x]"), nil)
	want(lists(ofPatient.From(day(2031, 5, 1)).List, id, "[V01x]"), nil)
	want(lists(store.Query(db, m.VisitsByDoctor, m.ByDoctor{Doctor: "Dr-Oz"}).Desc().List, id, "[V02x V12x V00x V10x]"), nil)
	want(lists(store.Query(db, m.PatientsByEmail, m.ByEmail{Email: "Pat1@Example.com"}).List, func(p m.Patient) any { return p.Address }, "[map[floors:[1 2.5] town:Oslo]]"), nil)

	patients := store.Of(db, m.Patients)
	want(patients.Put(ctx, m.Patient{Site: "South", Pid: "Go-1", Email: "pat2@example.com"}), store.ErrTaken)
	want(patients.Put(ctx, m.Patient{Site: "South", Pid: "Go-1", Email: "Gus@Example.com", Tier: 2, Allergies: []string{"dust"}}), nil)
	want(update(m.Patients, m.PatientKey{Site: "north", Pid: "p0"}, func(p *m.Patient) { p.Email = "New0@Example.com" }), nil)
	want(store.Of(db, m.Visits).Put(ctx, m.Visit{Site: "South", Pid: "Go-1", Day: day(2031, 1, 2), VisitID: "G1", Doctor: "Dr-Ek", Room: 9, State: "Booked"}), nil)
	want(update(m.Visits, m.VisitKey{Site: "north", Pid: "p0", Day: day(2031, 4, 10), VisitID: "V10x"}, func(v *m.Visit) { v.Doctor, v.State = "Dr-Ek", "Done" }), nil)
}

func toolbox() {
	id := func(r m.Repair) any { return r.ID }
	want(lists(store.Query(db, m.CarsByO, m.ByO{O: "Ida"}).List, func(c m.Car) any { return c.CarID }, "[AB-10 AB-20]"), nil)
	want(lists(store.Query(db, m.RepairsByCar, m.ByCar{Car: "AB-10"}).To(day(2030, 10, 2)).List, id, "[r11]"), nil)
	want(lists(store.Query(db, m.RepairsByMonth, m.ByMonth{Month: "2031-02"}).Desc().List, id, "[r12 r11 r10]"), nil)

	want(store.Of(db, m.Cars).Put(ctx, m.Car{CarID: "GO-1", O: "Ida"}), nil)
	want(store.Of(db, m.Repairs).Put(ctx, m.Repair{Car: "AB-00", Date: day(2030, 10, 15), ID: "g1", PaidAt: day(2031, 7, 1), Cost: 5}), nil)
	want(update(m.Repairs, m.RepairKey{Car: "AB-00", Date: day(2030, 11, 1), ID: "r00"}, func(r *m.Repair) { r.PaidAt = day(2031, 7, 9) }), nil)
}

func oneTable() {
	want(lists(store.Query(db, m.AllMembers, ap.All{}).List, func(x m.Member) any { return x.Email }, "[bob@Art.example bob@Bio.example]"), nil)
	want(lists(store.Query(db, m.EditsByPage, m.ByPage{Page: "Art"}).From(day(2031, 2, 1).UnixMilli()).List, func(e m.Edit) any { return e.ID }, "[e8]"), nil)

	members := store.Of(db, m.Members)
	gus := m.Member{SpaceID: "Art", Login: "gus", Role: "guest", Email: "gus@go.example", Nick: "Gus", Badge: new(int64(7))}
	for _, taken := range []func(*m.Member){
		func(x *m.Member) { x.Email = "ann@Bio.example" }, func(x *m.Member) { x.Nick = "Nick-1" }, func(x *m.Member) { x.Badge = new(int64(66)) },
	} {
		other := gus
		taken(&other)
		want(members.Put(ctx, other), store.ErrTaken)
	}
	want(members.Put(ctx, gus), nil)
	want(update(m.Members, m.MemberKey{SpaceID: "Art", Login: "ann"}, func(x *m.Member) { x.Email = "ann@new.example" }), nil)
	want(members.Delete(ctx, m.MemberKey{SpaceID: "Bio", Login: "bob"}), nil)
	want(store.Of(db, m.Spaces).Put(ctx, m.Space{ID: "Go", Title: "About Go"}), nil)
	want(store.Of(db, m.Edits).Put(ctx, m.Edit{Page: "Art", ID: "g1", At: day(2031, 1, 20).UnixMilli(), Author: "gus", Revision: 3}), nil)
}

func dynamoose() {
	want(lists(store.Query(db, m.KennelsByShed, m.ByShed{Shed: "East"}).List, func(k m.Kennel) any { return k.Dog }, "[Fido Bo]"), nil)

	want(store.Of(db, m.Kennels).Put(ctx, m.Kennel{Dog: "Gus", From: day(2031, 6, 1).UnixMilli(), Shed: "East", Breed: "Boxer"}), nil)
	want(update(m.Kennels, m.KennelKey{Dog: "Fido", From: day(2031, 3, 1).UnixMilli()}, func(k *m.Kennel) { k.Breed = "Whippet" }), nil)
}
