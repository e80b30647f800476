package importer_test

import (
	"strings"
	"testing"
)

// The end-to-end suite runs the real libraries. These are the cases that its models do not have.
func TestLibrariesAndSentinels(t *testing.T) {
	t.Parallel()
	users := []string{"U#1 PROFILE id=1 email=Ann@x", "U#2 PROFILE id=2 email=Bob@x", "U#3 PROFILE id=3 email=Cy@x"}
	oneTable := []string{"user#1 user# type=User id=1 email=a@x", "user#2 user# type=User id=2 email=b@x"}
	for name, c := range map[string]struct {
		items      []string
		has, lacks string
	}{
		"ElectroDB with other names for its marks": {
			[]string{"$app#id_a $note_7 id=a kindOf=note rev=7"}, `"$app#id_{id:lower}"), ap.Template("SK", "$note_7"), ap.Mark("kindOf", "note"), ap.Mark("rev", "7"),`, "TODO",
		},
		"two versions of an entity": {
			[]string{"$app#id_a $note_1 id=a __edb_e__=note __edb_v__=1", "$app#id_b $note_2 id=b __edb_e__=note __edb_v__=2"}, `"note_v2", ap.Template("PK", "$app#id_{id:lower}"), ap.Template("SK", "$note_2")`, "TODO",
		},
		"a value equal to the version or the service, under a label of another name": {
			[]string{"$app#number_1 $note_1 n=1 origin=app __edb_e__=note __edb_v__=1"}, `"$app#number_{n:lower}"), ap.Template("SK", "$note_1")`, "KeyOnly",
		},
		"upper-cased keys, and a value with the separator": {
			[]string{"$APP#A_X#1#B_Y $NOTE_1 a=x#1 b=Y __edb_e__=note __edb_v__=1"}, `"$APP#A_{a:upper}#B_{b:upper}"`, "KeyOnly",
		},
		"a mark in a table of one entity": {
			[]string{"CAR#1 v0 _et=Car", "CAR#2 v0 _et=Car"}, `ap.Template("SK", "v0"), ap.KeyOnly("carID"), ap.Mark("_et", "Car")`, "TODO",
		},
		"a date that is only in the key": {
			[]string{"U#1 2024-01-02#a1", "U#1 2024-03-04#b2"}, `time.Time](Things, "things_by_uid", ap.OrderBy("date"))`, "Unordered",
		},
		"OneTable with another type field": {
			append([]string{"_unique#User#email#a@x _unique# type=_Unique"}, oneTable...), `ap.Sentinel("unique", ap.Template("claim", "User#email#{email}"))`, "TODO",
		},
		"a unique field that no sampled record has": {
			append([]string{"_unique#User#phone#12 _unique# type=_Unique"}, oneTable...), `ap.Template("claim", "User#phone#{phone}")`, "TODO",
		},
		"a scope that no field gives": {
			append([]string{"_unique#p#User#email#a@x _unique# type=_Unique", "_unique#q#User#email#b@x _unique# type=_Unique"}, oneTable...), "ap.Undecided(`OneTable keeps \"email\" unique", "ap.Sentinel(",
		},
		"a sentinel named for its field, which points back": {
			append([]string{"EMAIL#ann@x LOCK user=1", "EMAIL#bob@x LOCK user=2", "EMAIL#cy@x LOCK user=3"}, users...), `ap.Template("user", "{id}"), ap.Template("emailID", "{email:lower}")), ap.TODO(`, "Undecided",
		},
		"items with data of their own are no sentinels": {
			append([]string{"EMAIL#Ann@x LOCK code=k7", "EMAIL#Bob@x LOCK code=m9", "EMAIL#Cy@x LOCK code=z0"}, users...), `whose "code" comes from no field`, "ap.Sentinel(",
		},
		"sentinels with no owner": {
			append([]string{"UNIQUE#9f3a LOCK", "UNIQUE#77b1 LOCK"}, users...), `ap.Undecided("these items seem to keep`, "ap.Sentinel(",
		},
		"two fields that could both make a key": {
			[]string{"U#1 AT#2024-01-02 paid=2024-01-02 sent=2024-01-02", "U#2 AT#2024-05-06 paid=2024-05-06 sent=2024-05-06"}, `"paid" and "sent" are equal in every sample`, "Undecided",
		},
		"a field that never varies": {
			[]string{"U#1 OPEN#a1 state=OPEN", "U#2 OPEN#b2 state=OPEN", "U#3 OPEN#c3 state=OPEN"}, `"state" is "OPEN" in every sample`, "Undecided",
		},
		"one stale key": {
			[]string{"U#1 C#Oslo city=Oslo", "U#2 C#Rome city=Rome", "U#3 C#Lima city=Lima", "U#4 C#Bern city=Riga"}, "ap.Undecided(`the key \"SK\" seems to be made from \"city\"", "{city}",
		},
		"a timestamp that is no time": {
			[]string{"U#1 PROFILE updated=never createdAt=2024-01-02T03:04:05.000Z"}, `ap.Created("createdAt")`, "ap.Updated",
		},
	} {
		r, err := declare(model("PK", "SK", c.items...), "model")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if text := strings.Join(strings.Fields(r.Go), " "); !strings.Contains(text, c.has) || strings.Contains(text, c.lacks) {
			t.Errorf("%s: want %s and no %s in\n%s", name, c.has, c.lacks, r.Go)
		}
	}
}
