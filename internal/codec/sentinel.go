package codec

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// SentinelOf returns the sentinel's record for a record of its owner. It returns nil if
// the owner has no value for one of the fields: it is absent, NULL, empty or of another type.
func SentinelOf(s design.Sentinel, owner *design.Entity, record design.Item) design.Item {
	sentinel := make(design.Item, len(s.Fields))
	for _, t := range s.Fields {
		var text []byte
		for _, p := range t.Parts {
			if text = append(text, p.Literal...); p.Field == "" {
				continue
			}
			f := owner.Field(p.Field)
			part, ok := PartText(p, f.Type, record[f.Name])
			if !ok || part == "" {
				return nil
			}
			if text = append(text, part...); len(t.Parts) == 1 && p.Encoding == design.Raw {
				sentinel[t.Attribute] = record[f.Name]
			}
		}
		if sentinel[t.Attribute] == nil {
			sentinel[t.Attribute] = &types.AttributeValueMemberS{Value: string(text)}
		}
	}
	return sentinel
}

// IsSentinel reports whether an entity's records are the sentinels of another's.
func IsSentinel(d *design.Design, id string) bool {
	return slices.ContainsFunc(d.Entities, func(owner design.Entity) bool {
		return slices.ContainsFunc(owner.Sentinels, func(s design.Sentinel) bool { return s.Entity == id })
	})
}

// MayOwn reports whether some owner's templates could make a record of a sentinel entity. If none
// could, the record is kept by a writer that the model does not know of.
func MayOwn(d *design.Design, sentinel design.Record) bool {
	e := d.Entity(sentinel.Entity)
	fits := func(t design.Template) bool {
		value, _ := design.ValueOf(sentinel.Item[e.Current(t.Attribute)])
		rest, anywhere := value.Text, false
		for i, p := range t.Parts {
			at := strings.Index(rest, p.Literal)
			if i == len(t.Parts)-1 && p.Field == "" {
				at = strings.LastIndex(rest, p.Literal)
			}
			if at < 0 || at > 0 && !anywhere {
				return false
			}
			rest, anywhere = rest[at+len(p.Literal):], p.Field != ""
		}
		return anywhere || rest == ""
	}
	return slices.ContainsFunc(d.Entities, func(owner design.Entity) bool {
		return slices.ContainsFunc(owner.Sentinels, func(s design.Sentinel) bool {
			return s.Entity == e.ID && !slices.ContainsFunc(s.Fields, func(t design.Template) bool {
				return slices.Contains(e.Layout.Key, e.Current(t.Attribute)) && !fits(t)
			})
		})
	})
}

// IsCounter reports whether an entity's records are kept, and give out numbers. Unlike other kept
// records, they cannot be made again from their owners.
func IsCounter(e *design.Entity) bool { return e.Keep != nil && e.Keep.Last != "" }
