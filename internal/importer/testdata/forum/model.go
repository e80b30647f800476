// Package forum declares what the application stores, and how it reads it. Its keys
// are pinned to the layout that the tables have. After a change here, run
// `go tool migrate new NAME`.
package forum

import (
	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Model holds the declarations. Its name is frozen, and names each stage's ledger.
var Model = ap.NewModel("forum")

// forumTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var forumTable = Model.Table("Forum", ap.Existing(),
	ap.Key(ap.S("PK"), ap.S("SK")),
	ap.GSI("GSI1", ap.S("GSI1PK"), ap.S("GSI1SK")),
	ap.Index(design.Index{
		Name:       "Open",
		Partition:  []design.Attribute{ap.S("OpenPK")},
		Sort:       []design.Attribute{ap.S("opened")},
		Projection: design.ProjectKeys,
	}),
)

// Topic is a record of forumTable.
type Topic struct {
	BoardID string `dynamodbav:"boardID"`
	Number  int64  `dynamodbav:"number"`
	UserID  string `dynamodbav:"userID"`
	Opened  string `dynamodbav:"opened"`
	Status  string `dynamodbav:"status"`
	Title   string `dynamodbav:"title"`
}

// TopicKey identifies one Topic.
type TopicKey struct {
	BoardID string `dynamodbav:"boardID"`
	Number  int64  `dynamodbav:"number"`
}

// ByBoardID selects records.
type ByBoardID struct {
	BoardID string `dynamodbav:"boardID"`
}

// ByUserID selects records.
type ByUserID struct {
	UserID string `dynamodbav:"userID"`
}

// The declarations of Topic.
var (
	Topics = ap.NewEntity[Topic, TopicKey](forumTable, "topic",
		ap.Template("PK", "BOARD#{boardID}"),
		ap.Template("SK", "TOPIC#{number:padded4}"),
		ap.Template("GSI1PK", "USER#{userID}"),
		ap.Template("GSI1SK", "TOPIC#{opened}"),
		ap.Template("OpenPK", "OPEN#{boardID}"),
		ap.KeyOnly("boardID", "userID"),
		ap.Has("number"),
		ap.Sparse("Open", ap.Where("status", "open")),
		ap.TODO("Open has no pattern, since it does not project the attributes that identify this entity's items."),
	)

	TopicsByBoardID = ap.NewQuery[ByBoardID, int64](Topics, "topics_by_board_id", ap.OrderBy("number"))
	TopicsByUserID  = ap.NewQuery[ByUserID, string](Topics, "topics_by_user_id", ap.OrderBy("opened"))
)

// UserProfile is a record of forumTable.
type UserProfile struct {
	UserID string   `dynamodbav:"userID"`
	Email  string   `dynamodbav:"email"`
	Karma  int64    `dynamodbav:"karma"`
	Tags   []string `dynamodbav:"tags,stringset,omitempty"`
}

// UserProfileKey identifies one UserProfile.
type UserProfileKey struct {
	UserID string `dynamodbav:"userID"`
}

// The declarations of UserProfile.
var (
	UserProfiles = ap.NewEntity[UserProfile, UserProfileKey](forumTable, "user_profile",
		ap.Template("PK", "USER#{userID}"),
		ap.Template("SK", "PROFILE"),
		ap.KeyOnly("userID"),
	)
)

// TopicPost is a record of forumTable.
type TopicPost struct {
	BoardID string  `dynamodbav:"boardID"`
	TopicID string  `dynamodbav:"topicID"`
	PostID  string  `dynamodbav:"postID"`
	Body    string  `dynamodbav:"body"`
	Score   float64 `dynamodbav:"score"`
}

// TopicPostKey identifies one TopicPost.
type TopicPostKey struct {
	BoardID string `dynamodbav:"boardID"`
	TopicID string `dynamodbav:"topicID"`
	PostID  string `dynamodbav:"postID"`
}

// The declarations of TopicPost.
var (
	TopicPosts = ap.NewEntity[TopicPost, TopicPostKey](forumTable, "topic_post",
		ap.Template("PK", "BOARD#{boardID}"),
		ap.Template("SK", "TOPIC#{topicID}#POST#{postID}"),
		ap.KeyOnly("boardID", "topicID", "postID"),
		ap.Has("body"),
	)

	TopicPostsByBoardID = ap.NewQuery[ByBoardID, ap.Unordered](TopicPosts, "topic_posts_by_board_id")
)

// parcelsTable belongs to another stack. Without Existing, Keyshift's stack would make it.
var parcelsTable = Model.Table("Parcels", ap.Existing(),
	ap.Key(ap.S("pk"), ap.S("sk")),
	ap.GSI("ByDepot", ap.S("gsi-pk"), ap.S("gsi-sk")),
	ap.TableTODO(`item 4 of the facet "scan" is left out, since DynamoDB would refuse it: its key "sk" is missing, empty or not of type S.`),
	ap.TableTODO(`the facet "refund" has no sample items of its own to show its keys, so it has no entity.`),
)

// Parcel is a record of parcelsTable.
type Parcel struct {
	ParcelID string `dynamodbav:"parcelID"`
	Grams    int64  `dynamodbav:"grams"`
}

// ParcelKey identifies one Parcel.
type ParcelKey struct {
	ParcelID string `dynamodbav:"parcelID"`
}

// The declarations of Parcel.
var (
	Parcels = ap.NewEntity[Parcel, ParcelKey](parcelsTable, "parcel",
		ap.Template("pk", "p#{parcelID}"),
		ap.Template("sk", "p#{parcelID}"),
		ap.KeyOnly("parcelID"),
		ap.Mark("kind", "parcel"),
	)
)

// Scan is a record of parcelsTable.
type Scan struct {
	ParcelID string `dynamodbav:"parcelID"`
	DID      string `dynamodbav:"dID"`
}

// ScanKey identifies one Scan.
type ScanKey struct {
	ParcelID string `dynamodbav:"parcelID"`
	DID      string `dynamodbav:"dID"`
}

// ByParcelID selects records.
type ByParcelID struct {
	ParcelID string `dynamodbav:"parcelID"`
}

// ByDID selects records.
type ByDID struct {
	DID string `dynamodbav:"dID"`
}

// The declarations of Scan.
var (
	Scans = ap.NewEntity[Scan, ScanKey](parcelsTable, "scan",
		ap.Template("pk", "p#{parcelID}"),
		ap.Template("sk", "d#{dID}"),
		ap.Template("gsi-pk", "d#{dID}"),
		ap.Template("gsi-sk", "p#{parcelID}"),
		ap.KeyOnly("parcelID", "dID"),
		ap.Mark("kind", "scan"),
		ap.TODO("ByDepot lists 2 of the 3 samples, and no field says why it lacks Parcels{pk=\"p#2\" sk=\"d#7\"}. `baseline` reports such items: give them the index's keys, or declare the rule with ap.Sparse."),
	)

	ScansByParcelID = ap.NewQuery[ByParcelID, string](Scans, "scans_by_parcel_id", ap.OrderBy("dID"))
	ScansByDID      = ap.NewQuery[ByDID, string](Scans, "scans_by_did", ap.OrderBy("parcelID"))
)
