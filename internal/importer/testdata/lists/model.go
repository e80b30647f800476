// Package lists declares what the application stores, and how it reads it. Its keys
// are pinned to the layout that the tables have. After a change here, run
// `go tool migrate new NAME`.
package lists

import (
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// Model holds the declarations. Its name is frozen, and names each stage's ledger.
var Model = ap.NewModel("lists")

// invoicesTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var invoicesTable = Model.Table("Invoices", ap.Existing(),
	ap.Key(ap.S("PK"), ap.S("SK")),
)

// Invoice is a record of invoicesTable.
type Invoice struct {
	OrgID     string `dynamodbav:"orgID"`
	InvoiceID string `dynamodbav:"invoiceID"`
}

// InvoiceKey identifies one Invoice.
type InvoiceKey struct {
	OrgID     string `dynamodbav:"orgID"`
	InvoiceID string `dynamodbav:"invoiceID"`
}

// The declarations of Invoice.
var (
	Invoices = ap.NewEntity[Invoice, InvoiceKey](invoicesTable, "invoice",
		ap.Template("PK", "INVOICE"),
		ap.Template("SK", "ORG#{orgID}#INVOICE#{invoiceID}"),
		ap.PartitionBy(),
		ap.KeyOnly("orgID", "invoiceID"),
	)

	AllInvoices = ap.NewQuery[ap.All, ap.Unordered](Invoices, "all_invoices")
)

// membersTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var membersTable = Model.Table("Members", ap.Existing(),
	ap.Key(ap.S("PK"), ap.S("SK")),
	ap.GSI("GSI1", ap.S("GSI1PK"), ap.S("GSI1SK")),
)

// MemberCard is a record of membersTable.
type MemberCard struct {
	ID     string    `dynamodbav:"id"`
	Joined time.Time `dynamodbav:"joined,layout=2006-01-02"`
}

// MemberCardKey identifies one MemberCard.
type MemberCardKey struct {
	ID string `dynamodbav:"id"`
}

// The declarations of MemberCard.
var (
	MemberCards = ap.NewEntity[MemberCard, MemberCardKey](membersTable, "member_card",
		ap.Template("PK", "MEMBER#{id}"),
		ap.Template("SK", "CARD"),
		ap.Template("GSI1PK", "MEMBERS"),
		ap.Template("GSI1SK", "{joined}#{id}"),
	)

	AllMemberCards = ap.NewQuery[ap.All, time.Time](MemberCards, "all_member_cards", ap.OrderBy("joined"))
)

// buyersTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var buyersTable = Model.Table("Buyers", ap.Existing(),
	ap.Key(ap.S("PK"), ap.S("SK")),
	ap.GSI("BySK", ap.S("SK")),
)

// BuyerProfile is a record of buyersTable.
type BuyerProfile struct {
	ID string `dynamodbav:"id"`
}

// BuyerProfileKey identifies one BuyerProfile.
type BuyerProfileKey struct {
	ID string `dynamodbav:"id"`
}

// The declarations of BuyerProfile.
var (
	BuyerProfiles = ap.NewEntity[BuyerProfile, BuyerProfileKey](buyersTable, "buyer_profile",
		ap.Template("PK", "BUYER#{id}"),
		ap.Template("SK", "PROFILE"),
	)

	AllBuyerProfiles = ap.NewQuery[ap.All, ap.Unordered](BuyerProfiles, "all_buyer_profiles")
)

// Order is a record of buyersTable.
type Order struct {
	BuyerID string `dynamodbav:"buyerID"`
	Oid     string `dynamodbav:"oid"`
}

// OrderKey identifies one Order.
type OrderKey struct {
	BuyerID string `dynamodbav:"buyerID"`
	Oid     string `dynamodbav:"oid"`
}

// ByBuyerID selects records.
type ByBuyerID struct {
	BuyerID string `dynamodbav:"buyerID"`
}

// ByOid selects records.
type ByOid struct {
	Oid string `dynamodbav:"oid"`
}

// The declarations of Order.
var (
	Orders = ap.NewEntity[Order, OrderKey](buyersTable, "order",
		ap.Template("PK", "BUYER#{buyerID}"),
		ap.Template("SK", "ORDER#{oid}"),
		ap.KeyOnly("buyerID"),
	)

	OrdersByBuyerID = ap.NewQuery[ByBuyerID, string](Orders, "orders_by_buyer_id", ap.OrderBy("oid"))
	OrdersByOid     = ap.NewQuery[ByOid, ap.Unordered](Orders, "orders_by_oid")
)

// staffTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var staffTable = Model.Table("Staff", ap.Existing(),
	ap.Key(ap.S("PK"), ap.S("SK")),
	ap.GSI("ByType", ap.S("type")),
)

// Nurse is a record of staffTable.
type Nurse struct {
	PK   string `dynamodbav:"PK"`
	SK   string `dynamodbav:"SK"`
	Ward string `dynamodbav:"ward"`
}

// NurseKey identifies one Nurse.
type NurseKey struct {
	PK string `dynamodbav:"PK"`
	SK string `dynamodbav:"SK"`
}

// ByPK selects records.
type ByPK struct {
	PK string `dynamodbav:"PK"`
}

// The declarations of Nurse.
var (
	Nurses = ap.NewEntity[Nurse, NurseKey](staffTable, "nurse",
		ap.Template("type", "nurse"),
		ap.Has("ward"),
		ap.TODO(`nothing shows what is in "PK", "SK". Give each a Go name that says so, or an ap.Template.`),
	)

	NursesByPK = ap.NewQuery[ByPK, string](Nurses, "nurses_by_pk", ap.OrderBy("SK"))
	AllNurses  = ap.NewQuery[ap.All, ap.Unordered](Nurses, "all_nurses")
)

// Porter is a record of staffTable.
type Porter struct {
	PK    string `dynamodbav:"PK"`
	SK    string `dynamodbav:"SK"`
	Shift string `dynamodbav:"shift"`
}

// PorterKey identifies one Porter.
type PorterKey struct {
	PK string `dynamodbav:"PK"`
	SK string `dynamodbav:"SK"`
}

// The declarations of Porter.
var (
	Porters = ap.NewEntity[Porter, PorterKey](staffTable, "porter",
		ap.Template("type", "porter"),
		ap.Has("shift"),
		ap.TODO(`nothing shows what is in "PK", "SK". Give each a Go name that says so, or an ap.Template.`),
	)

	PortersByPK = ap.NewQuery[ByPK, string](Porters, "porters_by_pk", ap.OrderBy("SK"))
	AllPorters  = ap.NewQuery[ap.All, ap.Unordered](Porters, "all_porters")
)
