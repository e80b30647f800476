package codec_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

func TestATimeInACoarserUnitIsNamed(t *testing.T) {
	t.Parallel()
	type key struct{ ID string }
	type visit struct {
		ID string
		At time.Time `dynamodbav:"at,unixmilli"`
	}
	m := ap.NewModel("clinic")
	ap.NewEntity[visit, key](m.Table("visits"), "visit")
	d, err := m.Design(nil)
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := codec.Compile(d)
	if err != nil {
		t.Fatal(err)
	}
	birthday := time.Date(1970, 1, 20, 0, 0, 0, 0, time.UTC).UnixMilli()
	for n, fits := range map[int64]bool{1_700_000_000: false, 1_700_000_000_000: true, 0: true, birthday: true} {
		record := design.Item{"at": &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}}
		if err := codec.CheckRecord(m.Transforms(), compiled.Entity("visit"), record); (err == nil) != fits {
			t.Errorf("%d milliseconds: %v", n, err)
		}
	}
}
