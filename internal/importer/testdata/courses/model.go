// Package courses declares what the application stores, and how it reads it. Its keys
// are pinned to the layout that the tables have. After a change here, run
// `go tool migrate new NAME`.
package courses

import (
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// Model holds the declarations. Its name is frozen, and names each stage's ledger.
var Model = ap.NewModel("courses")

// schoolTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var schoolTable = Model.Table("school", ap.Existing(),
	ap.Key(ap.S("pk"), ap.S("sk")),
	ap.GSI("by-tutor", ap.S("gsi1pk"), ap.S("gsi1sk")),
)

// Seat is a record of schoolTable.
type Seat struct {
	CourseID  string         `dynamodbav:"courseId"`
	StudentID string         `dynamodbav:"studentId"`
	Tutor     string         `dynamodbav:"tutor,omitempty"`
	State     string         `dynamodbav:"state"`
	SeenAt    time.Time      `dynamodbav:"seenAt,millis"`
	JoinedAt  string         `dynamodbav:"joinedAt"`
	Marks     []any          `dynamodbav:"marks"`
	Note      *string        `dynamodbav:"note,nullempty"`
	Profile   map[string]any `dynamodbav:"profile,sets"`
}

// SeatKey identifies one Seat.
type SeatKey struct {
	CourseID  string `dynamodbav:"courseId"`
	StudentID string `dynamodbav:"studentId"`
}

// ByCourseID selects records.
type ByCourseID struct {
	CourseID string `dynamodbav:"courseId"`
}

// ByTutor selects records.
type ByTutor struct {
	Tutor string `dynamodbav:"tutor"`
}

// ByTutorAndState selects records.
type ByTutorAndState struct {
	Tutor string `dynamodbav:"tutor"`
	State string `dynamodbav:"state"`
}

// The declarations of Seat.
var (
	Seats = ap.NewEntity[Seat, SeatKey](schoolTable, "seat",
		ap.Template("pk", "$school#courseid_{courseId:lower}"),
		ap.Template("sk", "$seat_2#studentid_{studentId:lower}"),
		ap.Template("gsi1pk", "$school#tutor_{tutor:lower}"),
		ap.Template("gsi1sk", "$seat_2#state_{state:lower}#seenat_{seenAt:lower}"),
		ap.Mark("__edb_e__", "seat"),
		ap.Mark("__edb_v__", "2"),
	)

	SeatsByCourseID      = ap.NewQuery[ByCourseID, ap.Unordered](Seats, "seats_by_course_id")
	SeatsByTutor         = ap.NewQuery[ByTutor, ap.Unordered](Seats, "seats_by_tutor")
	SeatsByTutorAndState = ap.NewQuery[ByTutorAndState, time.Time](Seats, "seats_by_tutor_and_state", ap.OrderBy("seenAt"))
)
