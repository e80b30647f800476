package importer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/importer/testdata/courses"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

var newYear = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// school is a stage that holds the samples of an ElectroDB table.
type school struct {
	*testing.T
	stage *storetest.Stage
	seats store.Records[courses.Seat, courses.SeatKey]
}

func newSchool(t *testing.T) school {
	t.Parallel()
	s := school{T: t, stage: storetest.Deploy(t, &freeze(t, "courses").Head().Design)}
	s.seats = store.Of(s.stage.Open(courses.Model), courses.Seats).Consistent()
	for _, item := range samples(t, "courses")["school"] {
		_, err := s.stage.Client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: new(s.stage.Prefix + "school"), Item: item})
		s.ok(err)
	}
	return s
}

func (s school) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s school) item(course, student string) design.Item {
	s.Helper()
	key, err := attributevalue.MarshalMap(map[string]string{"pk": "$school#courseid_" + course, "sk": "$seat_2#studentid_" + student})
	s.ok(err)
	out, err := s.stage.Client.GetItem(s.Context(), &dynamodb.GetItemInput{TableName: new(s.stage.Prefix + "school"), Key: key, ConsistentRead: new(true)})
	s.ok(err)
	return out.Item
}

func (s school) wantItem(item design.Item, want map[string]any) {
	s.Helper()
	var got map[string]any
	s.ok(attributevalue.UnmarshalMap(item, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnImportedUpdateMovesItsIndexKeys(t *testing.T) {
	s := newSchool(t)
	// The second has a sort key of the index left over, and no partition key.
	for _, key := range []courses.SeatKey{{CourseID: "Art-1B", StudentID: "Ana.R"}, {CourseID: "Law-9A", StudentID: "Ed.Z"}} {
		_, err := s.seats.Update(t.Context(), key, func(r *courses.Seat) error {
			r.Tutor, r.State, r.SeenAt = "Dr-Oak", "Left", newYear
			return nil
		})
		s.ok(err)
		item := s.item(strings.ToLower(key.CourseID), strings.ToLower(key.StudentID))
		s.wantItem(design.Item{"gsi1pk": item["gsi1pk"], "gsi1sk": item["gsi1sk"], "tutor": item["tutor"]}, map[string]any{
			"gsi1pk": "$school#tutor_dr-oak", "gsi1sk": "$seat_2#state_left#seenat_2026-01-01t00:00:00.000z", "tutor": "Dr-Oak",
		})
	}
}

func TestAnImportedPutHasBothMarksAndNoNewNulls(t *testing.T) {
	s := newSchool(t)
	s.ok(s.seats.Put(t.Context(), courses.Seat{CourseID: "New-1", StudentID: "Fay", State: "Active", JoinedAt: "a", SeenAt: newYear}))
	s.wantItem(s.item("new-1", "fay"), map[string]any{
		"pk": "$school#courseid_new-1", "sk": "$seat_2#studentid_fay", "__edb_e__": "seat", "__edb_v__": "2",
		"courseId": "New-1", "studentId": "Fay", "state": "Active", "joinedAt": "a", "seenAt": "2026-01-01T00:00:00.000Z",
		"note": nil, // The table's own items have NULL here.
	})
}

func TestAnImportedRecordIsPutBackAsItWas(t *testing.T) {
	s := newSchool(t)
	before := s.item("art-1b", "ana.r")
	seat, err := s.seats.Get(t.Context(), courses.SeatKey{CourseID: "ART-1b", StudentID: "ana.r"})
	s.ok(err)
	s.ok(s.seats.Put(t.Context(), seat))
	if after := s.item("art-1b", "ana.r"); !ddb.EqualItems(before, after) {
		t.Errorf("the item was %v, and is %v", before, after)
	}
}

func TestKeysThatFollowAttributesAreTiedOrRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, has string }{
		"upper case": {
			model("PK", "SK", "U#1 ROLE#ADMIN role=Admin", "U#2 ROLE#GUEST role=Guest"), `ap.Template("SK", "ROLE#{role:upper}")`,
		},
		"an unusual literal": {
			model("PK", "SK", "U#1 v2.city=Oslo city=Oslo", "U#2 v2.city=Rome city=Rome"), `ap.Template("SK", "v2.city={city}")`,
		},
		"a value that no separator sets apart": {
			model("PK", "SK", "U#1 S#7open state=Open", "U#2 S#8shut state=Shut", "U#3 S#9open state=Open"), "ap.Undecided(`the key \"SK\" seems to be made from \"state\"",
		},
		"a time and the separator that it holds": {
			model("PK", "SK", "U#1 2024-01-09T10:00:00Z:e1 at=2024-01-09T10:00:00Z id=e1", "U#2 2024-02-03T11:00:00Z:e2 at=2024-02-03T11:00:00Z id=e2"), `ap.Template("SK", "{at:text20}:{id}")`,
		},
		"the month of a date": {
			model("PK", "SK", "M#2024-01 A#1 at=2024-01-09", "M#2024-02 A#2 at=2024-02-03", "M#2024-02 A#3 at=2024-02-04"), "ap.Undecided(`the key \"PK\" seems to be made from \"at\"",
		},
	} {
		if r, err := declare(c.source, "model"); err != nil || !strings.Contains(r.Go, c.has) {
			t.Errorf("%s: want %s, and got %+v, %v", name, c.has, r, err)
		}
	}
}
