// Package odd declares what the application stores, and how it reads it. Its keys
// are pinned to the layout that the tables have. After a change here, run
// `go tool migrate new NAME`.
package odd

import (
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Model holds the declarations. Its name is frozen, and names each stage's ledger.
var Model = ap.NewModel("odd-names-here")

// typeTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var typeTable = Model.Table("type", ap.Existing(),
	ap.Key(ap.S("a,b"), ap.S("State#When")),
	ap.Index(design.Index{
		Name:      "by-quote",
		Partition: []design.Attribute{ap.S("say \"hi\" `x`")},
		Sort:      []design.Attribute{ap.N("名前")},
		Include:   []string{"func", "line\nbreak"},
	}),
)

// ModelX is a record of typeTable.
type ModelX struct {
	AB        string                  `dynamodbav:"a_b"`
	State     string                  `dynamodbav:"State"`
	When      string                  `dynamodbav:"When"`
	SayHiX    string                  "dynamodbav:\"say \\\"hi\\\" `x`,omitempty\""
	X名前       *int64                  `dynamodbav:"名前,omitempty"`
	S         []attributevalue.Number `dynamodbav:"%s,numberset,omitempty"`
	X1st      map[string]any          `dynamodbav:"1st,omitempty"`
	UserID    bool                    `dynamodbav:"UserID"`
	Big       attributevalue.Number   `dynamodbav:"big,omitempty"`
	Bytes     []byte                  `dynamodbav:"bytes,omitempty"`
	Func      string                  `dynamodbav:"func"`
	LineBreak *string                 `dynamodbav:"line\nbreak,omitempty"`
	Mixed     any                     `dynamodbav:"mixed,omitempty"`
	Nothing   any                     `dynamodbav:"nothing,omitempty"`
	UserID_2  int64                   `dynamodbav:"user-id"`
	UserID_3  string                  `dynamodbav:"user_id"`
}

// ModelXKey identifies one ModelX.
type ModelXKey struct {
	AB    string `dynamodbav:"a_b"`
	State string `dynamodbav:"State"`
	When  string `dynamodbav:"When"`
}

// ByAB selects records.
type ByAB struct {
	AB string `dynamodbav:"a_b"`
}

// ByABAndState selects records.
type ByABAndState struct {
	AB    string `dynamodbav:"a_b"`
	State string `dynamodbav:"State"`
}

// BySayHiX selects records.
type BySayHiX struct {
	SayHiX string "dynamodbav:\"say \\\"hi\\\" `x`\""
}

// ModelXsBySayHiXView is what the index of ModelXsBySayHiX projects.
type ModelXsBySayHiXView struct {
	Func      string  `dynamodbav:"func"`
	LineBreak *string `dynamodbav:"line\nbreak,omitempty"`
	SayHiX    string  "dynamodbav:\"say \\\"hi\\\" `x`,omitempty\""
	X名前       *int64  `dynamodbav:"名前,omitempty"`
	AB        string  `dynamodbav:"a_b"`
	State     string  `dynamodbav:"State"`
	When      string  `dynamodbav:"When"`
}

// The declarations of ModelX.
var (
	ModelXs = ap.NewEntity[ModelX, ModelXKey](typeTable, "model_x",
		ap.Template("a,b", "{a_b}"),
		ap.Template("State#When", "{State}#{When}"),
		ap.KeyOnly("a_b", "State", "When"),
		ap.TODO(`no struct tag can name the attribute "-". It is kept, but has no field.`),
		ap.TODO(`no struct tag can name the attribute "x,y". It is kept, but has no field.`),
		ap.TODO(`the field "mixed": the samples have it as N and S.`),
		ap.TODO(`the field "nothing": nothing shows its type.`),
	)

	ModelXsByAB         = ap.NewQuery[ByAB, ap.Unordered](ModelXs, "model_xs_by_ab")
	ModelXsByABAndState = ap.NewQuery[ByABAndState, string](ModelXs, "model_xs_by_ab_and_state", ap.OrderBy("When"))
	ModelXsBySayHiX     = ap.NewView[ModelXsBySayHiXView, BySayHiX, int64](ModelXs, "model_xs_by_say_hi_x", ap.OrderBy("名前"))
)

// historyTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var historyTable = Model.Table("History", ap.Existing(),
	ap.Key(ap.B("id")),
	ap.TableTODO("there are no sample items, so the table is taken to hold one entity with plain keys. Import it with --table or --items to infer more."),
)

// HistoryRecord is a record of historyTable.
type HistoryRecord struct {
	ID   []byte                `dynamodbav:"id"`
	Ap   []any                 `dynamodbav:"ap,omitempty"`
	Time attributevalue.Number `dynamodbav:"time,omitempty"`
}

// HistoryRecordKey identifies one HistoryRecord.
type HistoryRecordKey struct {
	ID []byte `dynamodbav:"id"`
}

// The declarations of HistoryRecord.
var (
	HistoryRecords = ap.NewEntity[HistoryRecord, HistoryRecordKey](historyTable, "history")
)
