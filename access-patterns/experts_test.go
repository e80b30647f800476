package accesspatterns_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// These designs are declared from their access patterns alone. Those that take lean options are
// published ones, and the others are common shapes. With no tags, a field is stored under its Go name.

type none = ap.Unordered

// onlineShop declares its entities and patterns in an order of the caller's.
func onlineShop(o lean, shuffle func([]func())) *ap.Model {
	type (
		Customer  struct{ Customer, Email string }
		Product   struct{ Product, Price string }
		Warehouse struct{ Warehouse, Address string }
		Stock     struct{ Product, Warehouse, Quantity string }
		Order     struct{ Order, Customer string }
		OrderItem struct {
			Order, Product, Customer string
			Date                     time.Time
		}
		Invoice struct {
			Order, Invoice, Customer string
			Date                     time.Time
		}
		Shipment     struct{ Order, Shipment, Warehouse string }
		ShipmentItem struct{ Order, Item, Shipment, Product string }

		byCustomer  struct{ Customer string }
		byProduct   struct{ Product string }
		byWarehouse struct{ Warehouse string }
		byOrder     struct{ Order string }
	)
	m := ap.NewModel("shop")
	table := o.table(m, "shop")
	var patterns []func()
	later := func(all ...func()) { patterns = append(patterns, all...) }
	entities := []func(){
		func() {
			ap.NewLookup[byCustomer](ap.NewEntity[Customer, byCustomer](table, "customer", o.keyOnly("customer")), "customer")
		},
		func() {
			ap.NewLookup[byProduct](ap.NewEntity[Product, byProduct](table, "product", o.keyOnly("product")), "product")
		},
		func() {
			ap.NewLookup[byWarehouse](ap.NewEntity[Warehouse, byWarehouse](table, "warehouse", o.keyOnly("warehouse")), "warehouse")
		},
		func() { ap.NewEntity[Order, byOrder](table, "order", o.keyOnly("order")) },
		func() {
			ap.NewEntity[ShipmentItem, struct{ Order, Item string }](table, "shipment_item", o.keyOnly("shipment_item"))
		},
		func() {
			e := ap.NewEntity[Stock, struct{ Product, Warehouse string }](table, "stock", o.keyOnly("stock"))
			later(func() { ap.NewQuery[byProduct, none](e, "product_stock") }, func() { ap.NewQuery[byWarehouse, none](e, "warehouse_stock") })
		},
		func() {
			e := ap.NewEntity[OrderItem, struct{ Order, Product string }](table, "order_item", o.keyOnly("order_item"))
			later(func() { ap.NewQuery[byOrder, none](e, "order_products") },
				func() { ap.NewQuery[byProduct, time.Time](e, "product_orders", ap.OrderBy("Date")) },
				func() { ap.NewQuery[byCustomer, time.Time](e, "customer_products", ap.OrderBy("Date")) })
		},
		func() {
			e := ap.NewEntity[Invoice, struct{ Order, Invoice string }](table, "invoice", o.keyOnly("invoice"))
			later(func() { ap.NewQuery[byOrder, none](e, "order_invoice") },
				func() { ap.NewLookup[struct{ Invoice string }](e, "invoice") },
				func() { ap.NewLookup[struct{ Invoice string }](e, "invoice_payments") },
				func() { ap.NewQuery[byCustomer, time.Time](e, "customer_invoices", ap.OrderBy("Date")) })
		},
		func() {
			e := ap.NewEntity[Shipment, struct{ Order, Shipment string }](table, "shipment", o.keyOnly("shipment"))
			later(func() { ap.NewQuery[byOrder, none](e, "order_shipments") }, func() { ap.NewQuery[byWarehouse, none](e, "warehouse_shipments") })
		},
		func() {
			ap.NewCollection[byOrder, struct {
				Order     Order
				Items     []OrderItem
				Invoice   *Invoice
				Shipments []Shipment
				Shipped   []*ShipmentItem
			}](table, "whole_order")
		},
		func() {
			ap.NewCollection[struct{ Shipment string }, struct {
				Shipment Shipment
				Items    []ShipmentItem
			}](table, "whole_shipment")
		},
	}
	for _, list := range []*[]func(){&entities, &patterns} {
		shuffle(*list)
		for _, declare := range *list {
			declare()
		}
	}
	return m
}

func deviceLog(o lean) *ap.Model {
	type Entry struct {
		Device, State, Date, Operator string
		EscalatedTo                   string `dynamodbav:",omitempty"`
	}
	m := ap.NewModel("devices")
	log := ap.NewEntity[Entry, struct{ Device, State, Date string }](o.table(m, "log"), "entry", o.keyOnly("entry"))
	ap.NewQuery[struct{ Device, State string }, string](log, "in_state", ap.OrderBy("Date"))
	ap.NewQuery[struct{ Operator string }, string](log, "by_operator", ap.OrderBy("Date"))
	ap.NewQuery[struct{ EscalatedTo string }, none](log, "escalated")
	ap.NewQuery[struct{ EscalatedTo, State string }, none](log, "escalated_in_state")
	ap.NewQuery[struct{ EscalatedTo, State string }, string](log, "escalated_on_day", ap.OrderBy("Date"))
	return m
}

func chat(o lean) *ap.Model {
	type (
		Room    struct{ Room, CreatedBy string }
		Member  struct{ User, Room string }
		Comment struct{ User, CreatedAt, Room, Text string }
	)
	m := ap.NewModel("chat")
	table := o.table(m, "chat")
	ap.NewEntity[Room, struct{ Room string }](table, "room", o.keyOnly("room"))
	ap.NewEntity[Member, Member](table, "member", o.keyOnly("member"))
	comments := ap.NewEntity[Comment, struct{ User, CreatedAt string }](table, "comment", o.keyOnly("comment"))
	ap.NewQuery[struct{ Room string }, none](comments, "all_comments")
	for _, id := range []string{"latest", "after", "between"} {
		ap.NewQuery[struct{ Room string }, string](comments, id, ap.OrderBy("CreatedAt"))
	}
	return m
}

func bank(o lean) *ap.Model {
	type Payment struct{ Account, Time, Status string }
	m := ap.NewModel("bank")
	payments := ap.NewEntity[Payment, struct{ Account, Time string }](o.table(m, "payments", ap.NaturalKeys()), "payment", o.keyOnly("payment"))
	ap.NewQuery[struct{ Account string }, string](payments, "upcoming", ap.OrderBy("Time"))
	ap.NewQuery[struct{ Status string }, string](payments, "due", ap.OrderBy("Time"), ap.Shards(5))
	return m
}

// adjacency is a many-to-many relation, read from both ends with its parents.
func adjacency() *ap.Model {
	type (
		Student   struct{ ID, Name string }
		Course    struct{ ID, Title string }
		Enrolment struct{ Student, Course string }
	)
	m := ap.NewModel("school")
	table := m.Table("school")
	ap.NewEntity[Student, struct{ ID string }](table, "student")
	ap.NewEntity[Course, struct{ ID string }](table, "course")
	enrolments := ap.NewEntity[Enrolment, Enrolment](table, "enrolment")
	ap.NewQuery[struct{ Course string }, string](enrolments, "class_list", ap.OrderBy("Student"))
	ap.NewCollection[struct{ Student string }, struct {
		S Student
		E []Enrolment
	}](table, "student_page", ap.For("student", ap.Match("Student", "ID")))
	ap.NewCollection[struct{ Course string }, struct {
		C Course
		E []Enrolment
	}](table, "course_page", ap.For("course", ap.Match("Course", "ID")))
	return m
}

func locations() *ap.Model {
	type Store struct{ Number, Country, State, City, Zip string }
	m := ap.NewModel("stores")
	stores := ap.NewEntity[Store, struct{ Number string }](m.Table("stores", ap.NaturalKeys()), "store")
	ap.NewQuery[struct{ Country string }, none](stores, "in_country")
	ap.NewQuery[struct{ State, Country string }, none](stores, "in_state")
	ap.NewQuery[struct{ City, Country, State string }, none](stores, "in_city")
	ap.NewQuery[struct{ Zip, City, State, Country string }, none](stores, "in_zip")
	return m
}

// hierarchy reads a whole company, and one department with its staff.
func hierarchy() *ap.Model {
	type (
		Company    struct{ Company string }
		Department struct{ Company, Department string }
		Employee   struct{ Company, Department, Employee string }
	)
	m := ap.NewModel("firm")
	table := m.Table("firm")
	ap.NewEntity[Company, Company](table, "company")
	ap.NewEntity[Department, Department](table, "department")
	ap.NewQuery[Department, string](ap.NewEntity[Employee, Employee](table, "employee"), "staff", ap.OrderBy("Employee"))
	ap.NewCollection[Company, struct {
		C Company
		D []Department
		E []Employee
	}](table, "whole_company")
	ap.NewCollection[Department, struct {
		D Department
		E []Employee
	}](table, "whole_department")
	return m
}

func leaderboard() *ap.Model {
	type Score struct {
		User, Game string
		Top, Wins  int
	}
	m := ap.NewModel("games")
	scores := ap.NewEntity[Score, struct{ User, Game string }](m.Table("scores", ap.NaturalKeys()), "score")
	ap.NewQuery[struct{ User string }, none](scores, "user_scores")
	ap.NewQuery[struct{ Game string }, struct{ Top, Wins int }](scores, "ranking")
	ap.NewView[struct{ User string }, struct{ Game string }, int](scores, "leaders", ap.OrderBy("Top"))
	return m
}

func forum() *ap.Model {
	type (
		Forum  struct{ Forum string }
		Thread struct{ Forum, Subject, LastPost string }
		Reply  struct{ Forum, Subject, At, By string }
	)
	m := ap.NewModel("forum")
	table := m.Table("forum", ap.AllowLSI())
	ap.NewEntity[Forum, Forum](table, "forum")
	threads := ap.NewEntity[Thread, struct{ Forum, Subject string }](table, "thread")
	replies := ap.NewEntity[Reply, struct{ Forum, Subject, At string }](table, "reply", ap.PartitionBy("Forum", "Subject"))
	ap.NewQuery[Forum, string](threads, "subjects", ap.OrderBy("Subject"))
	ap.NewQuery[Forum, string](threads, "active", ap.OrderBy("LastPost"), ap.Consistent())
	ap.NewQuery[struct{ Forum, Subject string }, string](replies, "replies", ap.OrderBy("At"))
	ap.NewQuery[struct{ By string }, string](replies, "posted_by", ap.OrderBy("At"))
	return m
}

// codeHosting reads a repository with each of four kinds of child.
func codeHosting(o lean) *ap.Model {
	type (
		Account struct{ Owner string }
		Member  struct{ Owner, User string }
		Repo    struct{ Owner, Repo, Updated string }
		Issue   struct{ Owner, Repo, Number string }
		Pull    struct{ Owner, Repo, Number string }
		Star    struct{ Owner, Repo, User string }
		Fork    struct{ Owner, Repo, By string }
		Comment struct{ Owner, Repo, Number, ID string }
		byRepo  struct{ Owner, Repo string }
	)
	m := ap.NewModel("code")
	table, repo := o.table(m, "code"), ap.PartitionBy("Owner", "Repo")
	ap.NewEntity[Account, Account](table, "account", o.keyOnly("account"))
	ap.NewQuery[Account, none](ap.NewEntity[Member, Member](table, "member", o.keyOnly("member")), "members")
	ap.NewQuery[Account, string](ap.NewEntity[Repo, byRepo](table, "repo", o.keyOnly("repo"), repo), "repos", ap.OrderBy("Updated"))
	ap.NewQuery[byRepo, string](ap.NewEntity[Issue, Issue](table, "issue", o.keyOnly("issue"), repo), "issues", ap.OrderBy("Number"))
	ap.NewEntity[Pull, Pull](table, "pull", o.keyOnly("pull"), repo)
	ap.NewEntity[Star, Star](table, "star", o.keyOnly("star"), repo)
	ap.NewEntity[Fork, Fork](table, "fork", o.keyOnly("fork"), repo)
	ap.NewQuery[Issue, none](ap.NewEntity[Comment, Comment](table, "comment", o.keyOnly("comment"), ap.PartitionBy("Owner", "Repo", "Number")), "comments")
	ap.NewCollection[byRepo, parentOf[Repo, Issue]](table, "with_issues")
	ap.NewCollection[byRepo, parentOf[Repo, Pull]](table, "with_pulls")
	ap.NewCollection[byRepo, parentOf[Repo, Star]](table, "with_stars")
	ap.NewCollection[byRepo, parentOf[Repo, Fork]](table, "with_forks")
	return m
}

type parentOf[P, C any] struct {
	Parent   P
	Children []C
}

// crossed has two indexes' worth of patterns, which a greedy choice makes three.
func crossed() *ap.Model {
	type Row struct{ ID, A, B, C string }
	m := ap.NewModel("crossed")
	rows := ap.NewEntity[Row, struct{ ID string }](m.Table("rows"), "row")
	ap.NewQuery[struct{ A, B string }, none](rows, "ab")
	ap.NewQuery[struct{ A, C string }, none](rows, "ac")
	ap.NewQuery[struct{ A string }, none](rows, "a")
	ap.NewQuery[struct{ B string }, none](rows, "b")
	return m
}

func TestPublishedDesigns(t *testing.T) {
	for name, c := range map[string]struct {
		model *ap.Model
		gsis  int
	}{
		"online shop":                {onlineShop(lean{}, func([]func()) {}), 2},
		"device log":                 {deviceLog(lean{}), 2},
		"device log, natural keys":   {deviceLog(tables(ap.NaturalKeys())), 2},
		"device log, several attrs":  {deviceLog(tables(ap.MultiAttributeKeys())), 2},
		"chat":                       {chat(lean{}), 1},
		"bank payments":              {bank(lean{}), 1},
		"adjacency list":             {adjacency(), 1},
		"store locations":            {locations(), 1},
		"hierarchy":                  {hierarchy(), 0},
		"leaderboard":                {leaderboard(), 1},
		"forum":                      {forum(), 1},
		"code hosting":               {codeHosting(lean{}), 2},
		"crossed":                    {crossed(), 2},
		"social network":             {socialNetwork(lean{}), 0},
		"gaming profile":             {gamingProfile(lean{}), 0},
		"complaints":                 {complaints(lean{}), 2},
		"recurring payments":         {recurringPayments(lean{}), 2},
		"order entry":                {orderEntry(lean{}), 4},
		"order entry, older guide":   {olderOrderEntry(lean{}), 2},
		"e-commerce":                 {eCommerce(lean{}), 1},
		"deals":                      {deals(lean{}), 3},
		"tickets":                    {tickets(), 1},
		"siblings before the parent": {siblings("team"), 1},
		"siblings after the parent":  {siblings("club"), 1},
		"linked":                     {linked(), 2},
	} {
		t.Run(name, func(t *testing.T) {
			h := freeze(t, c.model, nil)
			d, gsis := &h.Head().Design, 0
			for _, x := range d.Tables[0].Indexes {
				if !x.Local {
					gsis++
				}
			}
			if found := c.model.Check(h); gsis != c.gsis || len(h) != 1 || found != nil {
				t.Errorf("got %d GSIs in %d steps, want %d: %v", gsis, len(h), c.gsis, found)
			}
			for _, p := range c.model.Patterns() {
				if plan := d.Serve(p.Query); plan.Requests() != max(1, p.Query.Shards) || plan.Legs[0].Others != nil {
					t.Errorf("%s takes %d requests, and discards %d kinds of item", p.ID, plan.Requests(), len(plan.Legs[0].Others))
				}
			}
			for _, line := range h.Head().Changes {
				t.Log(line)
			}
		})
	}
}

// A write costs a unit for each index that lists the record. These are the counts in AWS's samples.
func TestNoRecordIsInMoreIndexesThanPublished(t *testing.T) {
	for m, published := range map[*ap.Model]map[string]int{
		onlineShop(lean{}, func([]func()) {}): {"order_item": 2, "invoice": 2, "shipment": 2, "shipment_item": 1, "stock": 1},
		deviceLog(lean{}):                     {"entry": 2},
		chat(lean{}):                          {"comment": 1},
		bank(lean{}):                          {"payment": 1},
	} {
		for _, e := range freeze(t, m, nil).Head().Design.Entities {
			if got := len(e.Layout.Copies[0].Paths) - 1; len(e.Layout.Copies) > 1 || got > published[e.ID] {
				t.Errorf("%s of %s is in %d indexes, and %d are published", e.ID, m.Name(), got, published[e.ID])
			}
		}
	}
}

func TestOrderOfDeclarationsDoesNotMatter(t *testing.T) {
	want := freeze(t, onlineShop(lean{}, func([]func()) {}), nil).Head().Checksum()
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := onlineShop(lean{}, func(all []func()) { random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] }) })
		wantEqual(t, freeze(t, m, nil).Head().Checksum(), want)
	}
}

// large has 50 entities and 200 patterns, with rates.
func large() *ap.Model {
	type Row struct {
		Tenant, ID, Owner, State string
		At                       time.Time
	}
	m := ap.NewModel("large")
	table := m.Table("large")
	for i := range 50 {
		id, rate := fmt.Sprint("entity", i), ap.PerSecond(5)
		e := ap.NewEntity[Row, struct{ Tenant, ID string }](table, id, ap.Count(1e6), ap.ItemSize(500), ap.WritesPerSecond(2))
		ap.NewQuery[struct{ Tenant string }, none](e, id+"_all", rate)
		ap.NewQuery[struct{ Owner string }, time.Time](e, id+"_owned", ap.OrderBy("At"), rate)
		ap.NewQuery[struct{ Tenant, State string }, time.Time](e, id+"_state", ap.OrderBy("At"), rate)
		ap.NewLookup[struct{ ID string }](e, id+"_id", rate)
	}
	return m
}

func BenchmarkDeclare(b *testing.B) {
	for b.Loop() {
		large().Patterns()
	}
}

// BenchmarkCheck does all that the check command does: declare, read the history, check.
func BenchmarkCheck(b *testing.B) {
	h, err := large().Next(nil, "first", ap.NextOptions{})
	if err != nil {
		b.Fatal(err)
	}
	folder := folderOf(b, h)
	for b.Loop() {
		h, err := design.ReadHistory(folder)
		if found := large().Check(h, design.Stage{Name: "prod"}); err != nil || found.Err() != nil {
			b.Fatal(err, found)
		}
	}
}
