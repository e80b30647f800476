// Package library declares what the application stores, and how it reads it. Its keys
// are pinned to the layout that the tables have. After a change here, run
// `go tool migrate new NAME`.
package library

import (
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Model holds the declarations. Its name is frozen, and names each stage's ledger.
var Model = ap.NewModel("loans")

// loansTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var loansTable = Model.Table("Loans", ap.Existing(),
	ap.Key(ap.S("reader"), ap.S("isbn")),
	ap.Index(design.Index{
		Name:      "ByBranch",
		Partition: []design.Attribute{ap.S("branch")},
		Include:   []string{"title"},
	}),
	ap.LSI("ByDue", ap.N("due")),
	ap.TableTODO("there are no sample items, so the table is taken to hold one entity with plain keys. Import it with --table or --items to infer more."),
)

// Loan is a record of loansTable.
type Loan struct {
	Reader string                `dynamodbav:"reader"`
	ISBN   string                `dynamodbav:"isbn"`
	Branch string                `dynamodbav:"branch,omitempty"`
	Due    attributevalue.Number `dynamodbav:"due,omitempty"`
	Title  any                   `dynamodbav:"title,omitempty"`
}

// LoanKey identifies one Loan.
type LoanKey struct {
	Reader string `dynamodbav:"reader"`
	ISBN   string `dynamodbav:"isbn"`
}

// ByReader selects records.
type ByReader struct {
	Reader string `dynamodbav:"reader"`
}

// ByBranch selects records.
type ByBranch struct {
	Branch string `dynamodbav:"branch"`
}

// LoansByBranchView is what the index of LoansByBranch projects.
type LoansByBranchView struct {
	Title  any    `dynamodbav:"title,omitempty"`
	Reader string `dynamodbav:"reader"`
	ISBN   string `dynamodbav:"isbn"`
	Branch string `dynamodbav:"branch,omitempty"`
}

// The declarations of Loan.
var (
	Loans = ap.NewEntity[Loan, LoanKey](loansTable, "loan",
		ap.TODO(`the field "title": nothing shows its type.`),
	)

	LoansByReader           = ap.NewQuery[ByReader, string](Loans, "loans_by_reader", ap.OrderBy("isbn"))
	LoansByBranch           = ap.NewView[LoansByBranchView, ByBranch, ap.Unordered](Loans, "loans_by_branch")
	LoansByReaderInDueOrder = ap.NewQuery[ByReader, attributevalue.Number](Loans, "loans_by_reader_in_due_order", ap.OrderBy("due"))
)
